import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { nextCronTime } from '../../../core/api/maintenance.ts';
import { runIdOf } from '../../../core/api/request.ts';
import { messageOf } from '../../../core/run/errors.ts';
import { holdsCluster } from '../../../core/run/run.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { settingsOfAllClusters } from '../../clients/store/settings.ts';
import { logger } from '../../runtime/lambda.ts';
import { startRun } from './executions.ts';

/** A scheduled upgrade still starts up to this late, if reconciles were missed or another run held the cluster. */
const MAX_DELAY_MS = 3_600_000;

type Channel = NonNullable<ClusterSettings['channel']>;

async function startIfDue(runs: Runs, cluster: string, { to, cron, timeZone }: Channel) {
  const due = nextCronTime(cron, timeZone, Date.now() - MAX_DELAY_MS);
  if (due > Date.now()) return;
  const id = `channel ${to} ${new Date(due).toISOString()}`;
  const [earlier, last] = await Promise.all([runs.find(runIdOf(cluster, id)), runs.lastOf(cluster)]);
  const hasStarted = earlier && earlier.state !== 'queued';
  if (!hasStarted && !(last && holdsCluster(last))) await startRun(runs, { id, cluster, to }, 'channel');
}

/** Starts the `channel` upgrades that are due. Each scheduled time has one request id, and so starts one run. */
export async function startScheduledUpgrades(runs: Runs) {
  await Promise.all(
    [...(await settingsOfAllClusters())].map(
      ([cluster, { channel }]) =>
        channel && startIfDue(runs, cluster, channel).catch((error) => logger.error(messageOf(error), { cluster })),
    ),
  );
}
