/** The runs that a cluster's settings request on a schedule: a channel's upgrades, and backups. */

import { compact } from 'es-toolkit';
import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { lastCronTime, nextCronTime } from '../../../core/api/maintenance.ts';
import { BY_CHANNEL, runIdOf, type UpgradeRequest } from '../../../core/api/request.ts';
import { swapsManifests } from '../../../core/procedures/phases.ts';
import { messageOf } from '../../../core/run/errors.ts';
import { hasEnded, holdsCluster, type Run } from '../../../core/run/run.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { settingsOfAllClusters } from '../../clients/store/settings.ts';
import { logger } from '../../runtime/lambda.ts';
import { startRun } from './executions.ts';

/** A scheduled run still starts up to this late, if reconciles were missed or another run was in its way. */
const MAX_DELAY_MS = 3_600_000;

type Schedule = NonNullable<ClusterSettings['backupSchedule']>;

interface ScheduledRun {
  schedule: Schedule;
  /** The start of the request's id. */
  name: string;
  request: UpgradeRequest;
  by: string;
  /** Whether the cluster's latest run is in the way. */
  mustWaitFor(last: Run): boolean;
}

/** Each scheduled time has one request id, and so starts one run. A time that a later time has overtaken starts none. */
async function startIfDue(runs: Runs, { schedule, name, request, by, mustWaitFor }: ScheduledRun) {
  const due = lastCronTime(schedule.cron, schedule.timeZone, Date.now() - MAX_DELAY_MS, Date.now());
  if (due === undefined) return;
  const id = `${name} ${new Date(due).toISOString()}`;
  const [earlier, last] = await Promise.all([runs.find(runIdOf(request.cluster, id)), runs.lastOf(request.cluster)]);
  const hasStarted = earlier && earlier.state !== 'queued';
  if (!hasStarted && !(last && mustWaitFor(last))) await startRun(runs, { id, ...request }, by);
}

/** A backup would fail while the member that it reads from, or the only API server, is restarted. */
const restartsControlPlane = (run: Run) =>
  !hasEnded(run) && (swapsManifests(run.position.step.phase) || run.kind === 'restore');

function scheduledRunsOf(cluster: string, { channel, backupSchedule }: ClusterSettings): ScheduledRun[] {
  return compact([
    backupSchedule && {
      schedule: backupSchedule,
      name: 'backup',
      request: { cluster, kind: 'backup' as const },
      by: 'backupSchedule',
      mustWaitFor: restartsControlPlane,
    },
    channel && {
      schedule: channel,
      name: `channel ${channel.to}`,
      request: { cluster, to: channel.to },
      by: BY_CHANNEL,
      mustWaitFor: holdsCluster,
    },
  ]);
}

/** Whether a scheduled time has gone by without a snapshot, and the time allowed for a late start and a slow backup too. */
async function isBackupOverdue(runs: Runs, cluster: string, schedule: Schedule) {
  const journal = runs.journalOf(cluster);
  const [newest, firstSeen] = await Promise.all([journal.latestSnapshot(), journal.firstSeen(schedule)]);
  const since = Math.max(Date.parse(firstSeen), Date.parse(newest?.at || firstSeen));
  return Date.now() > nextCronTime(schedule.cron, schedule.timeZone, since) + 2 * MAX_DELAY_MS;
}

/** Starts the scheduled runs that are due. Returns how many clusters have a backup overdue. */
export async function followSchedules(runs: Runs) {
  const overdue = [...(await settingsOfAllClusters())].map(async ([cluster, settings]) => {
    for (const scheduled of scheduledRunsOf(cluster, settings))
      await startIfDue(runs, scheduled).catch((error) => logger.error(messageOf(error), { cluster }));
    const isOverdue = settings.backupSchedule && (await isBackupOverdue(runs, cluster, settings.backupSchedule));
    if (isOverdue) logger.warn('A scheduled backup is overdue', { cluster });
    return isOverdue;
  });
  return compact(await Promise.all(overdue)).length;
}
