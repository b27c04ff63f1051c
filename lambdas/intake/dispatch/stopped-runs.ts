/** What the scheduled pass does for the control plane of a run that has stopped. */

import type { NodeReport } from '../../../core/run/outage.ts';
import { describeOutage, isCrashLooping, noApiServerServes } from '../../../core/run/outage.ts';
import { hasEnded, isIrreversible, type Run } from '../../../core/run/run.ts';
import { isOutstanding } from '../../../core/run/suspension.ts';
import { resumeProcesses } from '../../clients/ec2/suspensions.ts';
import { Hosts } from '../../clients/run-command/hosts.ts';
import type { Records } from '../../clients/store/records.ts';
import { canRecover } from '../../clients/store/run-progress.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { askControlPlane } from '../../control-plane/reports.ts';
import { needsExecution } from '../../runtime/ownership.ts';
import { deliverOrder, enterOrder } from './operator-actions.ts';

/** The dispatcher has seconds. A node that is slower than this is asked again at the next pass. */
const ANSWER_MS = 10_000;
/** A run may be parked for weeks, and each look is a command to every control-plane node. */
const MINUTES_BETWEEN_LOOKS = 5;

const mayRecover = async (records: Records, run: Run) =>
  run.state === 'parked' && !isIrreversible(run) && (await canRecover(records, run));

/** A parked run goes back as a running one would. The order's id keeps that to once for each time that it parks. */
async function recover(runs: Runs, run: Run, reports: NodeReport[]) {
  const isOutage = noApiServerServes(reports) && isCrashLooping(reports);
  if (!isOutage || (await runs.recordsOf(run.id).pendingOrder(run))) return;
  const order = {
    id: `recover-${run.id}-${run.position.leg}`,
    verb: 'rollback',
    by: 'replank',
    reason: describeOutage(reports),
  } as const;
  await deliverOrder(runs, run, await enterOrder(runs, run, order));
}

/**
 * Resumes the run's processes if that has become safe, and orders a parked run back if no API server serves. Returns
 * whether any process stays suspended. They stay for as long as the cluster's latest run is at work, or is halted and
 * so in a person's hands.
 */
export async function watchStoppedRun(runs: Runs, run: Run) {
  const records = runs.recordsOf(run.id);
  const isSuspended = async () => (await records.list('suspension')).some(isOutstanding);
  if (!hasEnded(run)) return false;
  const [suspends, recovers] = await Promise.all([isSuspended(), mayRecover(records, run)]);
  if (!suspends && !(recovers && new Date().getUTCMinutes() % MINUTES_BETWEEN_LOOKS === 0)) return false;
  if (suspends) await runs.remember(run.id);
  const isAtRest = async () => {
    const latest = await runs.lastOf(run.request.cluster);
    return (
      latest !== undefined && hasEnded(latest) && latest.state !== 'halted' && !(await needsExecution(runs, latest))
    );
  };
  if (!(await isAtRest())) return suspends;
  const reports = await askControlPlane(
    new Hosts(run, records, { observeMs: ANSWER_MS }),
    await records.controlPlane(),
  );
  await resumeProcesses(records, reports, isAtRest);
  if (recovers) await recover(runs, run, reports);
  return isSuspended();
}
