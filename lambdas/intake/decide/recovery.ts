/** Asking the nodes before the way back is chosen. */

import type { WayBack } from '../../../core/procedures/after-failure.ts';
import { recovery } from '../../../core/procedures/rollback.ts';
import type { Wreck } from '../../../core/procedures/undoing.ts';
import { swapsIn } from '../../../core/procedures/undoing.ts';
import { describeOutage, isOutageLasting, noApiServerServes, stopsApiServer } from '../../../core/run/outage.ts';
import { isControlPlane, swapKey } from '../../../core/run/records.ts';
import type { Run } from '../../../core/run/run.ts';
import { Hosts } from '../../clients/run-command/hosts.ts';
import type { Records } from '../../clients/store/records.ts';
import { canRecover } from '../../clients/store/run-progress.ts';
import { watchControlPlane } from '../../control-plane/reports.ts';
/** How far the run has got, with what the control-plane nodes say now if any of their manifests could go back. */
export async function withReports(records: Records, run: Run, wreck: Wreck): Promise<Wreck> {
  const { at, swaps, nodes } = wreck;
  if (swaps.length === 0 || at?.phase === 'restore') return wreck;
  const stoppedId = swapsIn(at?.phase) ? at?.node?.instanceId : undefined;
  return {
    ...wreck,
    reports: await watchControlPlane(new Hosts(run, records), nodes.filter(isControlPlane), stoppedId),
  };
}

export async function beginRecovery(records: Records, wreck: Wreck, without: string[]): Promise<WayBack> {
  const { stay, ...way } = recovery(wreck, without);
  for (const swap of stay)
    await records.put('swap', swapKey(swap.instanceId, swap.component), { ...swap, stays: true });
  return way;
}

/** Asks the nodes while a step is stuck. Returns the outage if there is one to act on, or else what to store. */
export async function checkForOutage(records: Records, run: Run, isAborting: boolean) {
  const { position } = run;
  const now = new Date().toISOString();
  const [nodes, swaps] = await Promise.all([records.controlPlane(), records.swaps()]);
  // The only API server has to be down while it is changed, and that step sees to its failure.
  const isExpected = nodes.length === 1 && stopsApiServer(position);
  const parks = run.onFailure === 'park' && position.direction === 'forward' && swaps.length > 0;
  const matters = isAborting || parks || (await canRecover(records, run));
  const reports = matters && !isExpected ? await watchControlPlane(new Hosts(run, records), nodes) : [];
  const apiDownSince = noApiServerServes(reports) ? (position.apiDownSince ?? now) : undefined;
  return {
    outage: apiDownSince && isOutageLasting(run, reports, apiDownSince) ? describeOutage(reports) : undefined,
    position: { ...position, nodesAskedAt: now, apiDownSince },
  };
}
