import { whySpent } from '../../../core/api/approval.ts';
import { windowAt } from '../../../core/api/maintenance.ts';
import { messageOf } from '../../../core/run/errors.ts';
import { hasEnded, holdsCluster, type Run } from '../../../core/run/run.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { settingsOf } from '../../clients/store/settings.ts';
import { logger } from '../../runtime/lambda.ts';
import { giveUpUnstarted, reclaim, tend } from './executions.ts';
import { deliverOrder, enterOrder, hold } from './operator-actions.ts';
import { announce } from './state-events.ts';
import { watchStoppedRun } from './stopped-runs.ts';

/** Why a parked run can go on, if it can. Windows are as they are deployed now. Its plan looks at both once more. */
async function whyWake(runs: Runs, { awaiting, state, request: { cluster } }: Run) {
  if (!awaiting || state !== 'parked') return undefined;
  if (awaiting.what === 'window') {
    const { maintenance } = await settingsOf(cluster);
    return windowAt(maintenance, Date.now()).isOpen ? 'a maintenance window is open' : undefined;
  }
  const approval = (await runs.approvalsOf(cluster).list(awaiting.digest)).find((each) => !whySpent(each));
  return approval && `${approval.by} has approved`;
}

/** A wake never takes the place of an order that the run has yet to act on. */
async function goOn(runs: Runs, seen: Run) {
  await tend(runs, seen);
  const reason = await whyWake(runs, seen);
  if (!reason) return;
  // Orders come in other message groups, so one may have been carried out meanwhile.
  const run = (await runs.find(seen.id)) ?? seen;
  const pending = await runs.recordsOf(run.id).pendingOrder(run);
  if (pending?.verb === 'pause' && hasEnded(run)) return hold(runs, run, pending);
  if (pending || !run.awaiting) return;
  const wake = { id: `wake-${seen.id}-${seen.position.leg}`, verb: 'resume', by: 'replank', reason } as const;
  await deliverOrder(runs, run, await enterOrder(runs, run, wake));
}

/** Sees to every run that may need it. Returns those that are their clusters' latest, and those that keep Auto Scaling suspended. */
export async function sweep(runs: Runs) {
  const [latest, remembered] = await Promise.all([runs.latestIds(), runs.rememberedIds()]);
  const seeTo = async (runId: string) => {
    // What goes wrong is left for the next sweep, and holds up nothing else.
    const leave = (error: unknown) => void logger.error(messageOf(error), { runId });
    const found = await runs.find(runId).catch(leave);
    if (!found) return undefined;
    const isLatest = latest.includes(runId);
    const settle = isLatest ? reclaim : found.state === 'queued' ? giveUpUnstarted : undefined;
    const run = (await settle?.(runs, found).catch(leave)) ?? found;
    if (isLatest) await goOn(runs, run).catch(leave);
    // Even a run that has been forgotten, since a restore sets it going again.
    const isAnnounced = await announce(runs, run).then(() => true, leave);
    const suspends = (await watchStoppedRun(runs, run).catch(leave)) ?? true;
    if (isAnnounced && !suspends && remembered.includes(runId) && !holdsCluster(run))
      await runs.forget(runId).catch(leave);
    return { run, isLatest, suspends };
  };
  const seen = await Promise.all([...new Set([...latest, ...remembered])].map(seeTo));
  return {
    latest: seen.flatMap((each) => (each?.isLatest ? each.run : [])),
    suspending: seen.flatMap((each) => (each?.suspends ? each.run : [])),
  };
}
