/** What the reconciler does to protect the control plane after a run has stopped. */

import { describeOutage, isCrashLooping, type NodeReport, noApiServerServes } from '../../../core/run/outage.ts';
import { hasEnded, isIrreversible, type Run } from '../../../core/run/run.ts';
import { isOutstanding } from '../../../core/run/suspension.ts';
import { resumeProcesses } from '../../clients/ec2/suspensions.ts';
import { Hosts } from '../../clients/run-command/hosts.ts';
import type { Records } from '../../clients/store/records.ts';
import { canRecover } from '../../clients/store/run-progress.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { askControlPlane } from '../../control-plane/node-reports.ts';
import { needsExecution } from '../../runtime/ownership.ts';
import { takeAutomaticAction } from './operator-actions.ts';

/** The dispatcher's timeout is short, so a node that is slower than this is asked again at the next reconcile. */
const ANSWER_MS = 10_000;
/** A run may stay parked for weeks, and each check sends a command to every control-plane node. */
const MINUTES_BETWEEN_CHECKS = 5;

const mayRecover = async (records: Records, run: Run) =>
  run.state === 'parked' && !isIrreversible(run) && (await canRecover(records, run));

/** Rolls a parked run back, as a running run would. The action's id limits this to once each time the run parks. */
async function rollBackOnOutage(runs: Runs, run: Run, reports: NodeReport[]) {
  const isOutage = noApiServerServes(reports) && isCrashLooping(reports);
  if (!isOutage || (await runs.recordsOf(run.id).pendingAction(run))) return;
  const id = `recover-${run.id}-${run.position.leg}`;
  await takeAutomaticAction(runs, run, { id, verb: 'rollback', reason: describeOutage(reports) });
}

/**
 * Resumes the Auto Scaling processes that the run suspended, if that is now safe, and rolls a parked run back if no API
 * server is serving. Returns whether any process stays suspended. Processes stay suspended while the cluster's latest
 * run is active, or is halted and so needs an operator.
 */
export async function reconcileStoppedRun(runs: Runs, run: Run) {
  const records = runs.recordsOf(run.id);
  const isSuspended = async () => (await records.list('suspension')).some(isOutstanding);
  if (!hasEnded(run)) return false;
  const [suspends, recovers] = await Promise.all([isSuspended(), mayRecover(records, run)]);
  if (!suspends && !(recovers && new Date().getUTCMinutes() % MINUTES_BETWEEN_CHECKS === 0)) return false;
  if (suspends) await runs.markOpen(run.id);
  const isClusterIdle = async () => {
    const latest = await runs.lastOf(run.request.cluster);
    return (
      latest !== undefined && hasEnded(latest) && latest.state !== 'halted' && !(await needsExecution(runs, latest))
    );
  };
  if (!(await isClusterIdle())) return suspends;
  const hosts = new Hosts(run, records, { observeMs: ANSWER_MS });
  const reports = await askControlPlane(hosts, await records.controlPlane());
  await resumeProcesses(records, reports, isClusterIdle);
  if (recovers) await rollBackOnOutage(runs, run, reports);
  return isSuspended();
}
