import { uniq } from 'es-toolkit';
import { poolNamed } from '../../core/api/pool.ts';
import { coversPool } from '../../core/api/scope.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import { PULLER_LABEL } from '../../core/kubeadm/components.ts';
import { messageOf } from '../../core/run/errors.ts';
import { changesCluster } from '../../core/run/kinds.ts';
import { isControlPlane } from '../../core/run/records.ts';
import { describeSuspension, isOutstanding } from '../../core/run/suspension.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import { removePullers } from '../cluster/pullers.ts';
import { callHooks, canFailRun, describeHookFailure } from '../hooks/hooks.ts';
import { logger } from '../runtime/lambda.ts';
import { done, type StepContext, type StepFunction } from '../runtime/step.ts';

const CLEANING_MS = 200_000;
const MAX_HOOK_FAILURES = 5;

/** A leftover staging folder only costs disk space, so a failure here does not fail the run. */
async function removeStaging({ run, records }: StepContext) {
  const [staging, nodes] = await Promise.all([records.find('staging'), records.nodes()]);
  const changed = new Set((await records.list('pool-nodes')).flatMap((each) => each.changed));
  const controlPlane = nodes.filter(isControlPlane);
  const inPlace = nodes.filter(
    ({ pool, kubelet, instanceId }) =>
      pool &&
      coversPool(run.intent, pool) &&
      poolNamed(run.settings.pools, pool).strategy === 'in-place' &&
      ((run.intent.to && kubelet !== run.to) || changed.has(instanceId)),
  );
  const hosts = new Hosts(run, records);
  const until = Date.now() + CLEANING_MS;
  // Only the run that holds the cluster may remove expired backups, since a parked run may still need its own.
  const parameters = changesCluster(run)
    ? { KEEP_DAYS: String(run.settings.backupRetentionDays) }
    : { KEEP_DAYS: '', REMOVE_BACKUP: 'true' };
  await mapConcurrently(
    [...(controlPlane.length > 0 ? controlPlane : (staging?.hosts ?? [])), ...inPlace],
    async (host) => {
      const warn = (why: unknown) => logger.warn(`Left the staging folder on ${host.name}: ${messageOf(why)}`);
      if (Date.now() > until) warn('there was no time');
      else await hosts.run(host, 'clean', parameters).catch(warn);
    },
  );
}

/** Calls the after-run hooks, and describes those failures of hooks that could not stop the run. */
async function callLastHooks(context: StepContext) {
  const { run, records } = context;
  // A restore is an emergency, and may well be without whatever a hook needs.
  if (!changesCluster(run) || run.kind === 'restore' || !run.settings.hooks) return [];
  await callHooks(context, 'after-run');
  const calls = await records.list('hook');
  const failed = calls.filter(
    ({ leg, at, result }) => leg === run.position.leg && result === 'fail' && !canFailRun(run, at),
  );
  return failed.slice(0, MAX_HOOK_FAILURES).map(describeHookFailure);
}

/** Writes the outcome, first error first. Storing it also frees the cluster, unless the run is parked or halted. */
export const finish: StepFunction = async (context) => {
  const { run, records } = context;
  const { state, message } = run.outcome ?? { state: 'halted', message: 'The run reached its end without an outcome.' };
  const hookFailures = await callLastHooks(context);
  if (state === 'succeeded' || state === 'restored' || !changesCluster(run)) await removeStaging(context);

  const pullers = await removePullers(context).then(
    () => [],
    (error) => [
      `Delete the DaemonSets with the label ${PULLER_LABEL} in kube-system, which replank could not: ${messageOf(error)}`,
    ],
  );
  const swaps = run.position.direction === 'back' ? await records.swaps() : [];
  const stays = swaps.some((swap) => swap.stays);
  const leftAlone = swaps
    .filter(({ leftAloneIn }) => leftAloneIn !== undefined)
    .map(
      ({ component, instanceId, backup }) =>
        `The manifest of ${component} on ${instanceId} was left alone, since somebody has removed it, or has edited it in a way that does not apply to the old version. The old manifest is ${backup}.`,
    );
  const reverted = run.position.direction === 'back' ? await records.list('reverted') : [];
  const keptEdits = uniq(reverted.flatMap(({ note }) => (note ? `These fields were ${note}.` : [])));
  const why = run.noReturn.etcd
    ? 'minor, since the old minor can no longer start'
    : 'version, since restarting a member would cost the quorum';
  const etcdNote = stays ? [`The exception is etcd, which stays on its new ${why}.`] : [];
  const suspended = (state === 'halted' ? [] : await records.list('suspension'))
    .filter(isOutstanding)
    .map((each) => `${describeSuspension(each)} replank resumes those processes by itself once that is safe.`);
  const moved =
    run.movedServer && changesCluster(run)
      ? [
          `The kubeconfig's server ${run.movedServer.from} has been replaced, and replank now uses ${run.movedServer.to} for it.`,
        ]
      : [];
  return done(undefined, {
    outcome: {
      state,
      message: [
        ...run.errors,
        message,
        ...etcdNote,
        ...leftAlone,
        ...keptEdits,
        ...suspended,
        ...moved,
        ...pullers,
        ...hookFailures,
      ].join('\n'),
    },
  });
};
