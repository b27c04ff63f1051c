import { whySpent } from '../../core/api/approval.ts';
import { wakes } from '../../core/api/operator-actions.ts';
import { describeStep } from '../../core/procedures/steps.ts';
import { backupFolderOf, hasEnded, holdsCluster, type Run } from '../../core/run/run.ts';
import { chooseSnapshot, snapshotIdOf } from '../../core/run/snapshots.ts';
import type { Connection } from '../deployment.ts';
import type { Options } from '../invocation.ts';
import { briefOf } from './brief.ts';
import { changedIn } from './changed.ts';
import { type Dossier, readDossier } from './details.ts';
import { earlierSuspensions, latestSnapshots } from './earlier-runs.ts';
import { describeLeftovers } from './leftovers.ts';
import { nextFor } from './next.ts';

const unlessEmpty = <T>(items: T[]) => (items.length > 0 ? items : undefined);

/** The node of the present step, and those that their pools have in hand, the longest-waiting first. */
function nodesInHand({ run, windows }: Dossier) {
  const { step, since } = run.position;
  const turns = holdsCluster(run) ? windows.flatMap((each) => each.turns) : [];
  return [
    ...(step.node && !hasEnded(run) ? [{ ...step.node, state: undefined, since }] : []),
    ...turns.map(({ name, instanceId, state, since }) => ({ name, instanceId, state, since })),
  ].sort((a, b) => a.since.localeCompare(b.since));
}

/** The step at which a run last stopped going forwards, short of its end. */
function stoppedAt({ legs, run }: Dossier) {
  const steps = legs.findLast(([first]) => first?.direction === 'forward') ?? [];
  const record = steps.find(({ seconds, step }) => seconds === undefined || step.kind === 'finish');
  const hasStopped = hasEnded(run) || run.position.direction === 'back';
  return hasStopped && record && record.step.kind !== 'finish' ? describeStep(record.step, 'forward') : undefined;
}

/** From the table alone, so it works while the cluster is down. */
export async function summaryOf(connection: Connection, run: Run, options: Partial<Options> = {}) {
  const { runs, now } = connection;
  const { cluster } = run.request;
  const [brief, dossier, orders, overrides, pending, approvals] = await Promise.all([
    briefOf(connection, run, options),
    readDossier(runs, run),
    runs.journalOf(cluster).orders(),
    runs.journalOf(cluster).overridesOf(run.id),
    runs.recordsOf(run.id).pendingOrder(run),
    run.awaiting?.what === 'approval' ? runs.approvalsOf(cluster).list(run.awaiting.digest) : [],
  ]);
  const { swaps, suspensions } = dossier;
  const snapshots =
    dossier.snapshots.length > 0 || !hasEnded(run) ? dossier.snapshots : await latestSnapshots(runs, cluster);
  const snapshot = chooseSnapshot(snapshots);
  const approval = approvals.find((each) => !whySpent(each)) ?? run.approval;
  const isWaking = wakes(pending, run) || (brief.awaiting !== undefined && approval !== run.approval);
  const changed = changedIn(dossier);
  return {
    ...brief,
    stoppedAt: stoppedAt(dossier),
    nodes: unlessEmpty(nodesInHand(dossier)),
    changed: unlessEmpty(changed),
    unsettled: unlessEmpty(
      describeLeftovers({ ...dossier, suspensions: [...suspensions, ...(await earlierSuspensions(runs, run))] }),
    ),
    snapshot: snapshot?.url,
    snapshotTakenAt: snapshot?.takenAt,
    snapshots: unlessEmpty(snapshots.map((each) => ({ id: snapshotIdOf(each), takenAt: each.takenAt, url: each.url }))),
    /** The folder on the nodes. */
    backups: dossier.snapshots.length > 0 || swaps.length > 0 || changed.length > 0 ? backupFolderOf(run) : undefined,
    attempt: run.attempt,
    noReturn: unlessEmpty(Object.entries(run.noReturn).map(([point, { at, reason }]) => ({ point, at, reason }))),
    approvedBy: approval?.by,
    /** An order that the run has yet to act on. */
    pendingOrder: !hasEnded(run) || wakes(pending, run) ? pending?.verb : undefined,
    orders: unlessEmpty(orders.filter(({ runId }) => runId === run.id)),
    overrides: unlessEmpty(overrides),
    next: nextFor(dossier, { stranded: brief.stranded, isWaking, now: now() }, options),
  };
}
export type Summary = Awaited<ReturnType<typeof summaryOf>>;
