import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { nextAfter } from '../../../core/api/maintenance.ts';
import { runIdOf } from '../../../core/api/request.ts';
import { messageOf } from '../../../core/run/errors.ts';
import { holdsCluster } from '../../../core/run/run.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { everyClustersSettings } from '../../clients/store/settings.ts';
import { logger } from '../../runtime/lambda.ts';
import { start } from './executions.ts';

/** A time that sweeps have missed is made up for this long, and so is one at which another run held the cluster. */
const LATEST_MS = 3_600_000;

async function follow(runs: Runs, cluster: string, { to, cron, timeZone }: NonNullable<ClusterSettings['channel']>) {
  const due = nextAfter(cron, timeZone, Date.now() - LATEST_MS);
  if (due > Date.now()) return;
  const id = `channel ${to} ${new Date(due).toISOString()}`;
  const [earlier, last] = await Promise.all([runs.find(runIdOf(cluster, id)), runs.lastOf(cluster)]);
  const isSeenTo = earlier && earlier.state !== 'queued';
  if (!isSeenTo && !(last && holdsCluster(last))) await start(runs, { id, cluster, to }, 'channel');
}

/** Requests the upgrades that are due. Each time has one request id, so it starts one run however many sweeps see it. */
export async function followChannels(runs: Runs) {
  await Promise.all(
    [...(await everyClustersSettings())].map(
      ([cluster, { channel }]) =>
        channel && follow(runs, cluster, channel).catch((error) => logger.error(messageOf(error), { cluster })),
    ),
  );
}
