import { whyActionRefused } from '../../core/api/operator-actions.ts';
import { Refused } from '../../core/run/errors.ts';
import { holdsCluster, type Run } from '../../core/run/run.ts';
import { chooseSnapshot, runIdOfSnapshot, type Snapshot, snapshotIdOf } from '../../core/run/snapshots.ts';
import { declined } from '../ending.ts';
import { Declined } from '../exit-codes.ts';
import { type ActionOptions, clusterNamed, requireConfirmable } from '../invocation.ts';
import { sendAndFollow } from '../operator-actions.ts';
import { retainedSnapshots } from '../run/earlier-runs.ts';
import { type Session, withSession } from '../session.ts';
import { ask, columns, duration, say, secondsBetween } from '../terminal.ts';

const MAX_LISTED = 10;

/** The run with the latest snapshot. But a run that has a snapshot and the cluster's lock keeps other runs out. */
async function defaultRunId({ runs, name }: Session, latest?: Run) {
  const isHolderFirst = latest && holdsCluster(latest) && (await runs.recordsOf(latest.id).list('snapshot')).length > 0;
  return isHolderFirst ? latest.id : runs.journalOf(name).runWithLatestSnapshot();
}

export const restoreCommand = (name: string, options: ActionOptions & { run?: string }) =>
  withSession(name, options, async (session) => {
    const { runs } = session;
    if (options.run && options.snapshot) throw new Refused('Give --run or --snapshot, and not both.');
    const latest = await runs.lastOf(name);
    const refusal = latest && whyActionRefused({ verb: 'restore' }, latest);
    if (refusal) throw new Declined(refusal);
    const days = clusterNamed(name, options).settings.backupRetentionDays;
    const kept = await retainedSnapshots(session, name, days);
    const list = (snapshots: Snapshot[]) =>
      columns(snapshots.slice(-MAX_LISTED).map((each) => [snapshotIdOf(each), each.takenAt])) +
      (snapshots.length > MAX_LISTED ? `\n\`replank backups ${name}\` lists the older ones too.` : '');
    const runId = options.snapshot
      ? runIdOfSnapshot(options.snapshot)
      : (options.run ?? (await defaultRunId(session, latest)));
    if (runId === undefined) throw new Declined(`No run has taken a snapshot of ${name}.`);
    const [run, snapshots] = await Promise.all([runs.find(runId), runs.recordsOf(runId).list('snapshot')]);
    const snapshot = run?.request.cluster === name ? chooseSnapshot(snapshots, options.snapshot) : undefined;
    if (options.snapshot && !snapshot)
      throw new Refused(
        `${name} has no snapshot "${options.snapshot}". ${kept.length > 0 ? `It has:\n${list(kept)}` : 'None is kept.'}`,
      );
    if (run?.request.cluster !== name)
      throw new Refused(`${name} has had no run "${runId}". Leave --run out for its latest snapshot.`);
    if (!snapshot) throw new Declined(`Run ${runId} took no snapshot. Leave --run out for the latest one.`);
    const others = kept.filter(({ url }) => url !== snapshot.url);
    if (others.length > 0) say(`With --snapshot you can choose another:\n${list(others)}\n`);
    const age = secondsBetween(snapshot.takenAt, session.now());
    say(`The snapshot of run ${runId} is ${duration(age)} old: it was taken at ${snapshot.takenAt}.`);
    if (age > days * 86_400) say(`That is past its retention of ${days} days, so it may be gone.`);
    say(`Restoring it stops every API server of ${name}, in ${session.place}, and loses every write since then.\n`);
    requireConfirmable(options);
    if (!options.yes && (await ask("Type the cluster's name to restore it:")) !== name) return declined();
    return sendAndFollow(session, 'restore', run, { ...options, snapshot: snapshotIdOf(snapshot) });
  });
