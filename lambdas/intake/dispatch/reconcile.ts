import { whyApprovalUnusable } from '../../../core/api/approval.ts';
import { windowAt } from '../../../core/api/maintenance.ts';
import { secondsSince } from '../../../core/duration.ts';
import { messageOf } from '../../../core/run/errors.ts';
import { changesCluster } from '../../../core/run/kinds.ts';
import { hasEnded, holdsCluster, type Run } from '../../../core/run/run.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { settingsOf } from '../../clients/store/settings.ts';
import { logger } from '../../runtime/lambda.ts';
import { endIfAbandoned, ensureExecution, revokeLostLease } from './executions.ts';
import { cancelAutomaticResume, takeAutomaticAction } from './operator-actions.ts';
import { publishStateChanges } from './state-events.ts';
import { reconcileStoppedRun } from './stopped-runs.ts';

/** Why a parked run can continue, by the current settings. Its plan checks the window and the approval again. */
async function whyResume(runs: Runs, { awaiting, state, request: { cluster } }: Run) {
  if (!awaiting || state !== 'parked') return undefined;
  if (awaiting.what === 'drain')
    return secondsSince(awaiting.resumesAt) >= 0 ? 'it is time to look at the drain again' : undefined;
  if (awaiting.what === 'window') {
    const { maintenance } = await settingsOf(cluster);
    return windowAt(maintenance, Date.now()).isOpen ? 'a maintenance window is open' : undefined;
  }
  const approval = (await runs.approvalsOf(cluster).list(awaiting.digest)).find((each) => !whyApprovalUnusable(each));
  return approval && `${approval.by} has approved`;
}

/** Continues a run that can continue. An automatic resume never replaces a pending operator action. */
async function continueIfReady(runs: Runs, seen: Run) {
  await ensureExecution(runs, seen);
  const reason = await whyResume(runs, seen);
  if (!reason) return;
  // Operator actions arrive in other SQS message groups, so an action may have changed the run in the meantime.
  const run = (await runs.find(seen.id)) ?? seen;
  const pending = await runs.recordsOf(run.id).pendingAction(run);
  if (pending?.verb === 'pause' && hasEnded(run)) return cancelAutomaticResume(runs, run, pending);
  if (pending || !run.awaiting) return;
  await takeAutomaticAction(runs, run, { id: `wake-${seen.id}-${seen.position.leg}`, verb: 'resume', reason });
}

/** Reconciles the open runs and each cluster's latest. `suspending` runs keep Auto Scaling processes suspended. */
export async function reconcile(runs: Runs) {
  const [latest, open] = await Promise.all([runs.latestIds(), runs.openIds()]);
  const reconcileRun = async (runId: string) => {
    // An error is only logged, so that it blocks nothing else. The next reconcile tries again.
    const logError = (error: unknown) => void logger.error(messageOf(error), { runId });
    const found = await runs.find(runId).catch(logError);
    if (!found) return undefined;
    const isLatest = latest.includes(runId);
    const lacksLock = found.state === 'queued' || (!hasEnded(found) && !changesCluster(found));
    const checkExecution = isLatest ? revokeLostLease : lacksLock ? endIfAbandoned : undefined;
    const run = (await checkExecution?.(runs, found).catch(logError)) ?? found;
    if (isLatest) await continueIfReady(runs, run).catch(logError);
    // A run that is no longer open is published too, since a restore starts that run again.
    const isPublished = await publishStateChanges(runs, run).then(() => true, logError);
    const suspends = (await reconcileStoppedRun(runs, run).catch(logError)) ?? true;
    if (isPublished && !suspends && open.includes(runId) && !holdsCluster(run))
      await runs.markClosed(runId).catch(logError);
    return { run, isLatest, suspends };
  };
  const seen = await Promise.all([...new Set([...latest, ...open])].map(reconcileRun));
  return {
    latest: seen.flatMap((each) => (each?.isLatest ? each.run : [])),
    suspending: seen.flatMap((each) => (each?.suspends ? each.run : [])),
  };
}
