import { join } from 'node:path';
import { whyApprovalUnusable } from '../../core/api/approval.ts';
import { restartsRun } from '../../core/api/operator-actions.ts';
import { describeStep } from '../../core/procedures/steps.ts';
import { changesCluster } from '../../core/run/kinds.ts';
import { backupFolderOf, hasEnded, holdsCluster, type Run } from '../../core/run/run.ts';
import { chooseSnapshot, snapshotIdOf } from '../../core/run/snapshots.ts';
import type { Connection } from '../deployment.ts';
import type { Options } from '../invocation.ts';
import type { Session } from '../session.ts';
import { secondsBetween } from '../terminal.ts';
import { briefSummaryOf } from './brief-summary.ts';
import { changedIn } from './changed.ts';
import { type RunDetails, readRunDetails } from './details.ts';
import { earlierSuspensions, lastBackupOf, latestSnapshots } from './earlier-runs.ts';
import { describeLeftovers } from './leftovers.ts';
import { nextFor } from './next.ts';
import { hasKnownSteps, progressGauge } from './progress-of.ts';

const unlessEmpty = <T>(items: T[]) => (items.length > 0 ? items : undefined);

/** The node of the current step and the pool nodes being upgraded. The node longest in its state comes first. */
function nodesInProgress({ run, poolRollouts }: RunDetails) {
  const { step, since } = run.position;
  const poolNodes = holdsCluster(run) ? poolRollouts.flatMap((each) => each.turns) : [];
  return [
    ...(step.node && !hasEnded(run) ? [{ ...step.node, state: undefined, since }] : []),
    ...poolNodes.map(({ name, instanceId, state, since }) => ({ name, instanceId, state, since })),
  ].sort((a, b) => a.since.localeCompare(b.since));
}

/** The unfinished step at which a run last stopped going forwards, if there is one. */
function stoppedAt({ segments, run }: RunDetails) {
  const steps = segments.findLast(([first]) => first?.direction === 'forward') ?? [];
  const record = steps.find(({ seconds, step }) => seconds === undefined || step.kind === 'finish');
  const hasStopped = hasEnded(run) || run.position.direction === 'back';
  return hasStopped && record && record.step.kind !== 'finish' ? describeStep(record.step, 'forward') : undefined;
}

/** What `replank status` shows. The summary comes from the table alone, so it works while the cluster is down. */
export async function summaryOf(
  connection: Connection & Pick<Session, 'snapshotFolder'>,
  run: Run,
  options: Partial<Options> = {},
) {
  const { runs, now, snapshotFolder } = connection;
  const { cluster } = run.request;
  const [brief, details, orders, overrides, pending, approvals] = await Promise.all([
    briefSummaryOf(connection, run, options),
    readRunDetails(runs, run),
    runs.journalOf(cluster).actions(),
    runs.journalOf(cluster).overridesOf(run.id),
    runs.recordsOf(run.id).pendingAction(run),
    run.awaiting?.what === 'approval' ? runs.approvalsOf(cluster).list(run.awaiting.digest) : [],
  ]);
  const { swaps, suspensions } = details;
  const snapshots =
    details.snapshots.length > 0 || !hasEnded(run) ? details.snapshots : await latestSnapshots(runs, cluster);
  const snapshot = chooseSnapshot(snapshots);
  const approval = approvals.find((each) => !whyApprovalUnusable(each)) ?? run.approval;
  const isWaking = restartsRun(pending, run) || (brief.awaiting !== undefined && approval !== run.approval);
  const changed = changedIn(details);
  const hasBackups = details.snapshots.length > 0 || swaps.length > 0 || changed.length > 0;
  const { leg, index, step, since } = run.position;
  const isCounted = brief.step && !brief.stranded && hasKnownSteps(run, step);
  return {
    ...brief,
    progress: isCounted ? (await progressGauge(runs, run, leg)).at(index, secondsBetween(since, now())) : undefined,
    stoppedAt: stoppedAt(details),
    nodes: unlessEmpty(nodesInProgress(details)),
    changed: unlessEmpty(changed),
    /** The run's temporary changes that are still in place, such as a cordon. */
    unsettled: unlessEmpty(
      describeLeftovers({ ...details, suspensions: [...suspensions, ...(await earlierSuspensions(runs, run))] }),
    ),
    snapshot: snapshot?.url,
    snapshotFile: snapshot && snapshotFolder && join(snapshotFolder, new URL(snapshot.url).pathname),
    snapshotTakenAt: snapshot?.takenAt,
    snapshots: unlessEmpty(snapshots.map((each) => ({ id: snapshotIdOf(each), takenAt: each.takenAt, url: each.url }))),
    /** The folder on the nodes that holds the run's backups. */
    backups: hasBackups && changesCluster(run) ? backupFolderOf(run) : undefined,
    lastBackup: await lastBackupOf(runs, cluster),
    attempt: run.attempt,
    /** The points of no return that the run has passed. */
    noReturn: unlessEmpty(Object.entries(run.noReturn).map(([point, { at, reason }]) => ({ point, at, reason }))),
    approvedBy: approval?.by,
    /** An operator action that the run has yet to act on. */
    pendingOrder: !hasEnded(run) || restartsRun(pending, run) ? pending?.verb : undefined,
    /** The operator actions that were sent to this run. */
    orders: unlessEmpty(orders.filter(({ runId }) => runId === run.id)),
    overrides: unlessEmpty(overrides),
    next: nextFor(details, { stranded: brief.stranded, isWaking, now: now() }, options),
  };
}
export type Summary = Awaited<ReturnType<typeof summaryOf>>;
