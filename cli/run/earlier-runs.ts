/** The snapshots and Auto Scaling suspensions that a cluster's earlier runs have left. */

import { uniq } from 'es-toolkit';
import { mapConcurrently } from '../../core/concurrency.ts';
import type { Run } from '../../core/run/run.ts';
import { isOutstanding } from '../../core/run/suspension.ts';
import type { Runs } from '../../lambdas/clients/store/runs.ts';
import type { Connection } from '../deployment.ts';
import { secondsBetween } from '../terminal.ts';

/** The snapshots of the last run that took any. */
export async function latestSnapshots(runs: Runs, cluster: string) {
  const runId = await runs.journalOf(cluster).runWithLatestSnapshot();
  return runId === undefined ? [] : runs.recordsOf(runId).list('snapshot');
}

/** The cluster's latest backup, whether or not it has given a snapshot. */
export async function lastBackupOf(runs: Runs, cluster: string) {
  const id = await runs.journalOf(cluster).latestBackupId();
  const run = id === undefined ? undefined : await runs.find(id);
  return run && { runId: run.id, state: run.state, startedAt: run.createdAt, message: run.outcome?.message };
}

/** The snapshots of all the cluster's runs that are still within their retention, oldest first. */
export async function retainedSnapshots({ runs, now }: Connection, cluster: string, retentionDays: number) {
  const isRetained = (at: string) => secondsBetween(at, now()) < retentionDays * 86_400;
  // A run takes a snapshot within a day of a change of its state, which the journal has.
  const recent = (await runs.journalOf(cluster).entries()).filter(
    ({ at }) => secondsBetween(at, now()) < (retentionDays + 1) * 86_400,
  );
  const runIds = uniq(recent.map(({ runId }) => runId));
  return (await mapConcurrently(runIds, (runId) => runs.recordsOf(runId).list('snapshot')))
    .flat()
    .filter(({ takenAt }) => isRetained(takenAt))
    .sort((a, b) => a.takenAt.localeCompare(b.takenAt));
}

/** The suspensions that earlier runs still hold. The table lists a run as open for as long as it holds any. */
export async function earlierSuspensions(runs: Runs, latest: Run) {
  const others = await mapConcurrently(
    (await runs.openIds()).filter((id) => id !== latest.id),
    async (id) =>
      (await runs.find(id))?.request.cluster === latest.request.cluster ? runs.recordsOf(id).list('suspension') : [],
  );
  return others.flat().filter(isOutstanding);
}
