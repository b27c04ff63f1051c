/** Asking the control-plane nodes whether an API server serves, before a rollback's steps are chosen. */

import { swapsManifests } from '../../../core/procedures/phases.ts';
import type { RollbackPlan } from '../../../core/procedures/rollback/outcome.ts';
import type { RunProgress } from '../../../core/procedures/rollback/progress.ts';
import { recoverFromOutage } from '../../../core/procedures/rollback/whole-hop.ts';
import { describeOutage, isOutageLasting, noApiServerServes, stopsApiServer } from '../../../core/run/outage.ts';
import { isControlPlane, swapKey } from '../../../core/run/records.ts';
import type { Run } from '../../../core/run/run.ts';
import { Hosts } from '../../clients/run-command/hosts.ts';
import type { Records } from '../../clients/store/records.ts';
import { canRecover } from '../../clients/store/run-progress.ts';
import { watchControlPlane } from '../../control-plane/node-reports.ts';

/** Adds the control-plane nodes' reports to a run's progress, if any of their manifests could be rolled back. */
export async function withReports(records: Records, run: Run, progress: RunProgress): Promise<RunProgress> {
  const { currentStep, swaps, nodes } = progress;
  if (swaps.length === 0 || currentStep?.phase === 'restore') return progress;
  const stoppedId = swapsManifests(currentStep?.phase) ? currentStep?.node?.instanceId : undefined;
  const reports = await watchControlPlane(new Hosts(run, records), nodes.filter(isControlPlane), stoppedId);
  return { ...progress, reports };
}

/** Plans the recovery from an API outage, skipping the instances in `without`, and marks the swaps that it keeps. */
export async function beginRecovery(records: Records, progress: RunProgress, without: string[]): Promise<RollbackPlan> {
  const { stay, ...plan } = recoverFromOutage(progress, without);
  for (const swap of stay)
    await records.put('swap', swapKey(swap.instanceId, swap.component), { ...swap, stays: true });
  return plan;
}

/** Asks the nodes while a step is stuck. Returns the outage's description if the run has to act, and the position to store. */
export async function checkForOutage(records: Records, run: Run, isAborting: boolean) {
  const { position } = run;
  const now = new Date().toISOString();
  const [nodes, swaps] = await Promise.all([records.controlPlane(), records.swaps()]);
  // The only API server has to be down while it is changed, and that step reports its own failure.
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
