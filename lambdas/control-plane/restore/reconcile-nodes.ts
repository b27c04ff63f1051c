/**
 * After a restore, the API's Nodes are those of the snapshot. This brings them in line with the instances that run now.
 * etcd is back by then, so nothing here fails the run: what could not be done is listed in the run's message.
 */

import { difference, partition } from 'es-toolkit';
import { listNames } from '../../../core/api/findings.ts';
import { mapConcurrently } from '../../../core/concurrency.ts';
import { secondsSince } from '../../../core/duration.ts';
import { readConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import { onlyIf } from '../../../core/lists.ts';
import { compareVersions, tagOf } from '../../../core/policy/version.ts';
import { messageOf, StepFailed } from '../../../core/run/errors.ts';
import type { RecordOf } from '../../../core/run/records.ts';
import type { Run } from '../../../core/run/run.ts';
import { instanceFinder } from '../../clients/ec2/instance-finder.ts';
import {
  existingInstancesOf,
  findInstances,
  type Instance,
  isShuttingDownOrTerminated,
} from '../../clients/ec2/instances.ts';
import { type Api, connect } from '../../clients/kubernetes/api.ts';
import { readClusterConfiguration, readMirrorPods } from '../../clients/kubernetes/control-plane.ts';
import { deleteNode, listNodes, type Node, uncordon } from '../../clients/kubernetes/nodes.ts';
import { Hosts } from '../../clients/run-command/hosts.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import { done, type StepContext, type StepFunction, waiting } from '../../runtime/step.ts';

const RESTARTS_AT_ONCE = 50;
/** How long a batch of kubelets gets to restart. */
const RESTART_SECONDS = 150;
/** The controller manager takes about a minute to mark the Node of a silent kubelet as not Ready. */
const SETTLING_SECONDS = 150;

type Restarts = RecordOf<'kubelet-restarts'>;

/** The Nodes whose instance is gone. A Node with no provider id counts only once its kubelet is known to be silent. */
async function nodesWithoutInstance(nodes: Node[], instances: Instance[]) {
  const workers = nodes.filter(({ isControlPlane, foreign }) => !isControlPlane && !foreign);
  const known = new Set(instances.map(({ id }) => id));
  const untagged = await findInstances(
    workers.flatMap(({ instanceId }) => (instanceId && !known.has(instanceId) && instanceId) || []),
  );
  for (const instance of untagged) if (!isShuttingDownOrTerminated(instance)) known.add(instance.id);
  const instanceOf = instanceFinder(instances);
  const without = workers.filter((node) => (node.instanceId ? !known.has(node.instanceId) : !instanceOf(node)));
  const [gone, unsure] = partition(without, ({ instanceId, ready }) => instanceId !== undefined || !ready);
  return { gone, unsure };
}

/** A kubelet registers its Node only as it starts. Returns the new progress, or throws NotYet while the batch restarts. */
async function restartBatch(context: StepContext, batch: Instance[], progress: Restarts): Promise<Restarts> {
  const hosts = new Hosts(context.run, context.records, { watchMs: 0 });
  const online = await onlineAmong(batch.map(({ id }) => id));
  const failed = await mapConcurrently(batch, async ({ id }) => {
    if (!online.has(id)) return [id];
    return hosts.run({ name: id, instanceId: id }, 'restart-kubelet', {}).then(
      () => [],
      (error: unknown) => {
        if (error instanceof StepFailed || secondsSince(progress.since) > RESTART_SECONDS) return [id];
        throw error;
      },
    );
  });
  return {
    after: batch.at(-1)?.id ?? progress.after,
    since: new Date().toISOString(),
    restarted: progress.restarted + batch.length - failed.flat().length,
    failed: [...progress.failed, ...failed.flat()],
  };
}

/** kubeadm's configuration and the add-ons are the snapshot's, while the components kept their versions. */
async function versionMismatchIn(api: Api, { request }: Run, [node]: Node[]) {
  const [configuration, mirrorOf] = await Promise.all([readClusterConfiguration(api), readMirrorPods(api)]);
  const { kubernetesVersion } = readConfiguration(configuration);
  const running = tagOf(mirrorOf(node?.name ?? '', 'kube-apiserver')?.image ?? '');
  return onlyIf(
    compareVersions(running, kubernetesVersion) > 0,
    `kubeadm-config and the add-ons are at ${kubernetesVersion} again. Run \`replank apply ${request.cluster} --to ${running}\`.`,
  );
}

/** Returns what is left for a person, or how far the restarts have got while there are more to do. */
async function reconcile(context: StepContext, progress: Restarts) {
  const { run, records } = context;
  const api = await connect(run);
  const [nodes, instances] = await Promise.all([listNodes(api), existingInstancesOf(run.request.cluster)]);
  // A new instance may have the name of a Node that is gone, so those Nodes are deleted before any kubelet restarts.
  const { gone, unsure } = await nodesWithoutInstance(nodes, instances);
  await mapConcurrently(gone, (node) => deleteNode(api, node));
  await mapConcurrently(difference(nodes, gone), (node) => uncordon(api, node));

  const { controlPlane } = await records.get('cluster');
  const instanceOf = instanceFinder(instances);
  const foreign = new Set(nodes.flatMap((node) => (node.foreign && instanceOf(node)?.id) || []));
  const workers = instances
    .filter(({ id, state }) => state === 'running' && !controlPlane.includes(id) && !foreign.has(id))
    .toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const batch = workers.filter(({ id }) => id > progress.after).slice(0, RESTARTS_AT_ONCE);
  if (batch.length > 0) {
    const next = await restartBatch(context, batch, progress);
    await records.put('kubelet-restarts', String(run.attempt), next);
    return waiting(
      `${next.restarted} of ${workers.length} kubelets have restarted`,
      next.restarted + next.failed.length,
    );
  }

  const ready = new Set(difference(nodes, gone).flatMap((node) => (node.ready && instanceOf(node)?.id) || []));
  const unready = difference(
    workers.flatMap(({ id }) => (ready.has(id) ? [] : id)),
    progress.failed,
  );
  const left = [
    ...onlyIf(
      unready.length > 0,
      `The kubelet on ${listNames(unready, 20)} has restarted, and has no Ready Node. Look at its log.`,
    ),
    ...onlyIf(
      unsure.length > 0,
      `No instance of this cluster is the Node ${listNames(
        unsure.map(({ name }) => name),
        20,
      )}. Delete it if its machine is gone.`,
    ),
    ...(await versionMismatchIn(
      api,
      run,
      nodes.filter(({ isControlPlane }) => isControlPlane),
    )),
  ];
  if (unready.length + unsure.length > 0 && secondsSince(progress.since) < SETTLING_SECONDS)
    return waiting(`${unready.length + unsure.length} Nodes have yet to settle`);
  return [
    ...onlyIf(
      progress.failed.length > 0,
      `Restart the kubelet on ${listNames(progress.failed, 20)}, which replank could not.`,
    ),
    ...left,
    ...onlyIf(
      nodes.some((node) => node.foreign),
      'Restart the kubelet on each node of Karpenter, Cluster API or Windows that joined after the snapshot.',
    ),
  ];
}

/** Longer than the waits above, so that only an API or an AWS service that keeps failing uses it up. */
const GIVE_UP_SECONDS = 300;

export const reconcileNodes: StepFunction = async (context) => {
  const { run, records } = context;
  const start = { after: '', since: run.position.since, restarted: 0, failed: [] };
  const progress = (await records.find('kubelet-restarts', String(run.attempt))) ?? start;
  const left = await reconcile(context, progress).catch((error: unknown) => {
    if (!(error instanceof StepFailed) && secondsSince(progress.since) < GIVE_UP_SECONDS)
      return waiting(messageOf(error));
    return [
      `Restart the kubelet on every worker, and delete the Nodes of workers that are gone, which replank could not: ${messageOf(error)}`,
    ];
  });
  if (!Array.isArray(left)) return left;
  const { restarted } = progress;
  const message = [
    run.outcome?.message,
    ...(left.length > 0 ? ['This is left for you:', ...left] : ['Nothing is left to do by hand.']),
  ].join('\n');
  return done(`${restarted} kubelets restarted`, { outcome: { state: 'restored', message } });
};
