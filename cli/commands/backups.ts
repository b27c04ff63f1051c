import { pick } from 'es-toolkit';
import { mapConcurrently } from '../../core/concurrency.ts';
import { runIdOfSnapshot, snapshotIdOf } from '../../core/run/snapshots.ts';
import { clusterNamed, commandsFor, type Options } from '../invocation.ts';
import { lastBackupOf, retainedSnapshots } from '../run/earlier-runs.ts';
import { withSession } from '../session.ts';
import { columns, duration, print, printJson, say, secondsBetween, timestamp } from '../terminal.ts';

/** Lists the snapshots that `restore --snapshot` takes, the newest last. */
export const backupsCommand = (name: string, options: Options) =>
  withSession(name, options, async (session) => {
    const { backupRetentionDays: retentionDays } = clusterNamed(name, options).settings;
    const [kept, lastBackup] = await Promise.all([
      retainedSnapshots(session, name, retentionDays),
      lastBackupOf(session.runs, name),
    ]);
    const snapshots = await mapConcurrently(kept, async (snapshot) => {
      const snapshotId = snapshotIdOf(snapshot);
      const run = await session.runs.find(runIdOfSnapshot(snapshotId));
      const takenBy = run?.request.kind ?? run?.intent.kind ?? 'upgrade';
      return { snapshotId, takenBy, ...pick(snapshot, ['takenAt', 'url', 'bytes', 'sha256']) };
    });
    if (options.output === 'json') {
      printJson({ cluster: name, retentionDays, snapshots, lastBackup });
      return 0;
    }
    const rows = snapshots.map(({ snapshotId, takenAt, bytes, takenBy }) => [
      snapshotId,
      timestamp(takenAt),
      duration(secondsBetween(takenAt, session.now())),
      `${(bytes / 1e6).toFixed(1)} MB`,
      takenBy,
    ]);
    if (rows.length > 0) print(columns([['SNAPSHOT', 'TAKEN', 'AGE', 'SIZE', 'BY'], ...rows]));
    else
      say(
        `${name} has no snapshot from the last ${retentionDays} days. \`${commandsFor(name, options)('backup')}\` takes one.`,
      );
    if (lastBackup?.state === 'blocked')
      say(`\nThe last backup, of ${timestamp(lastBackup.startedAt)}, failed: ${lastBackup.message}`);
    return 0;
  });
