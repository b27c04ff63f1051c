/** What a cluster's earlier runs have left that still matters, whatever its latest run did. */

import { inTurns } from '../../core/concurrency.ts';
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

/** The snapshots of every run, as far as they are within their retention. The oldest first. */
export async function keptSnapshots({ runs, now }: Connection, { request, settings }: Run) {
  const runIds = (await runs.journalOf(request.cluster).entries()).flatMap(({ kind, runId }) =>
    kind === 'request' ? runId : [],
  );
  return (await inTurns(runIds, (runId) => runs.recordsOf(runId).list('snapshot')))
    .flat()
    .filter(({ takenAt }) => secondsBetween(takenAt, now()) < settings.backupRetentionDays * 86_400)
    .sort((a, b) => a.takenAt.localeCompare(b.takenAt));
}

/** The scheduled pass remembers a run for as long as it keeps Auto Scaling suspended. */
export async function earlierSuspensions(runs: Runs, latest: Run) {
  const others = await inTurns(
    (await runs.rememberedIds()).filter((id) => id !== latest.id),
    async (id) =>
      (await runs.find(id))?.request.cluster === latest.request.cluster ? runs.recordsOf(id).list('suspension') : [],
  );
  return others.flat().filter(isOutstanding);
}
