/** What the scheduled pass does for a run that ended with Auto Scaling still suspended. */

import { askControlPlane } from '../../control-plane/reports.ts';
import { Hosts } from '../../hosts/hosts.ts';
import { resumeProcesses } from '../../instances/suspensions.ts';
import type { NodeReport } from '../../model/outage.ts';
import { describeOutage, isCrashLooping, noApiServerServes } from '../../model/outage.ts';
import { hasEnded, isIrreversible, type Run } from '../../model/run.ts';
import { isOutstanding } from '../../model/suspension.ts';
import { needsExecution } from '../../stage/ownership.ts';
import type { Runs } from '../../store/runs.ts';
import { canRecover } from '../../store/wreck.ts';
import { deliverOrder, enterOrder } from './orders.ts';

/** The dispatcher has seconds. A node that is slower than this is asked again at the next pass. */
const ANSWER_MS = 10_000;

/** A parked run goes back as a running one would. The order's id keeps that to once for each time that it parks. */
async function recover(runs: Runs, run: Run, reports: NodeReport[]) {
  const records = runs.recordsOf(run.id);
  const isDue = run.state === 'parked' && noApiServerServes(reports) && isCrashLooping(reports) && !isIrreversible(run);
  if (!isDue || !(await canRecover(records, run)) || (await records.pendingOrder(run))) return;
  const order = {
    id: `recover-${run.id}-${run.position.leg}`,
    verb: 'rollback',
    by: 'replank',
    reason: describeOutage(reports),
  } as const;
  await deliverOrder(runs, run, await enterOrder(runs, run, order));
}

/**
 * Resumes the run's processes if that has become safe, and returns whether any stay suspended. They stay for as long as
 * the cluster's latest run is at work, or is halted and so in a person's hands.
 */
export async function resumeWhenSafe(runs: Runs, run: Run) {
  const records = runs.recordsOf(run.id);
  const isSuspended = async () => (await records.list('suspension')).some(isOutstanding);
  if (!hasEnded(run) || !(await isSuspended())) return false;
  await runs.remember(run.id);
  const isAtRest = async () => {
    const latest = await runs.lastOf(run.request.cluster);
    return (
      latest !== undefined && hasEnded(latest) && latest.state !== 'halted' && !(await needsExecution(runs, latest))
    );
  };
  if (!(await isAtRest())) return true;
  const reports = await askControlPlane(
    new Hosts(run, records, { observeMs: ANSWER_MS }),
    await records.controlPlane(),
  );
  await resumeProcesses(records, reports, isAtRest);
  await recover(runs, run, reports);
  return isSuspended();
}
