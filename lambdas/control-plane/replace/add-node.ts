import { byComponent, COMPONENTS } from '../../../core/kubeadm/components.ts';
import { patchesDirectoryOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import { sameVersion, tagOf } from '../../../core/policy/version.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import type { NodeUpgrade } from '../../../core/run/pool-rollout.ts';
import { hopVersionOf, secondsAt } from '../../../core/run/run.ts';
import { encodeList } from '../../../ssm/operations.ts';
import { inheritLabelsAndTaints } from '../../clients/kubernetes/nodes.ts';
import type { Host } from '../../clients/run-command/host.ts';
import { findNodeByUid } from '../../nodes/context.ts';
import { join } from '../../nodes/joining.ts';
import { raiseMaximumSize } from '../../nodes/launching.ts';
import { awaitsAttaching, newReplacement, obtainReplacement, removeScaleInProtection } from '../../nodes/replacing.ts';
import { requireUnprotected } from '../../nodes/safeguards.ts';
import { done, within } from '../../runtime/step.ts';
import { etcdIdentityOf } from '../membership.ts';
import {
  observeFromOtherNode,
  type ReplacementContext,
  replacementStep,
  requireOthersHealthy,
  setControlPlane,
} from './context.ts';
import { joinBalancers } from './load-balancer.ts';

/** User data may still be running when the SSM agent first answers. */
const FILES_SECONDS = 90;

/** The step's own timeout allows for a launch lifecycle hook, which is too long to wait for anything else. */
const withinJoinTime = <T>({ run }: ReplacementContext, work: Promise<T>) =>
  within(run.settings.timeouts.joinSeconds, run, work);

async function begin(context: ReplacementContext): Promise<NodeUpgrade> {
  const { run, records, step, rollout } = context;
  await requireOthersHealthy(context);
  const {
    name = 'the missing node',
    uid = '',
    instanceId = '',
    kubelet = '',
  } = step.node ? await records.get('node', step.node.instanceId) : {};
  const surge = step.node !== undefined;
  if (surge) requireUnprotected(context, { name, uid, instanceId }, run.position.since);
  const upgrade: NodeUpgrade = {
    name,
    uid,
    instanceId,
    kubelet,
    surge,
    state: 'launching',
    since: new Date().toISOString(),
    replacement: newReplacement(run, instanceId, surge ? undefined : ''),
  };
  rollout.turns = [upgrade];
  await context.save();
  return upgrade;
}

export const launchNewNode = replacementStep(async (context, begun) => {
  const upgrade = begun ?? (await withinJoinTime(context, begin(context)));
  await raiseMaximumSize(context.records, context.requireGroup(), Number(awaitsAttaching(context, upgrade)));
  const { instance, lifecycle } = await withinJoinTime(context, obtainReplacement(context, upgrade));
  if (lifecycle !== 'InService') throw new NotYet(`${instance.id} is ${lifecycle} in its group`);
  return done(instance.id);
});

/**
 * kubeadm join does not copy these files. An API server with a different encryption key would write data that the other
 * API servers cannot read.
 */
async function requireSameFiles({ hosts, records, cluster, run, step }: ReplacementContext, newNode: Host) {
  const all = await records.controlPlane();
  const model = all.find(({ instanceId }) => instanceId === step.node?.instanceId) ?? all[0] ?? newNode;
  const parameters = { WORDS: encodeList(cluster.joining.files), PATCHES: patchesDirectoryOf(run.settings) };
  const [wanted, found] = await Promise.all([
    hosts.run(model, 'find-files', parameters),
    hosts.run(newNode, 'find-files', parameters),
  ]);
  const differences = Object.entries(wanted).flatMap(([path, digest]) =>
    !digest || found[path] === digest ? [] : `${path} ${found[path] ? 'differs' : 'is missing'}`,
  );
  if (differences.length === 0) return;
  const message = `On ${newNode.name}, compared with ${model.name}, ${differences.join(', ')}. Put it in the AMI or the user data.`;
  throw secondsAt(run.position) < FILES_SECONDS ? new NotYet(message) : new StepFailed(message);
}

export const joinNewNode = replacementStep(async (context, upgrade) => {
  if (!upgrade) throw new StepFailed('No control-plane node is being replaced.');
  const { instanceId = '', address } = upgrade.replacement ?? {};
  const newNode = { name: instanceId, instanceId };
  if (!(await context.hosts.hasSent(newNode, 'make-key'))) {
    await requireSameFiles(context, newNode);
    await requireOthersHealthy(context);
  }
  await join(context, newNode, { controlPlaneAddress: address });
  return done();
});

/** Records the new node as part of the control plane, once it passes every check that is made of the other nodes. */
export const verifyNewNode = replacementStep(async (context, upgrade) => {
  const { hosts, records, run, rollout } = context;
  if (!upgrade) return done();
  const { instance, joined } = await obtainReplacement(context, upgrade);
  if (!joined?.ready) throw new NotYet(`${instance.id} is not a Ready Node`);
  await inheritLabelsAndTaints(context.api, joined, findNodeByUid(context, upgrade));
  const host = { name: joined.name, instanceId: instance.id };
  const { manifests, healthy, criSocket } = await hosts.run(host, 'inspect', {});
  const unhealthy = COMPONENTS.find((component) => !healthy[component]);
  if (unhealthy) throw new NotYet(`${unhealthy} on ${joined.name} is not healthy`);
  const live = byComponent((component) => readManifest(manifests[component] ?? ''));
  const version = [joined.kubelet, tagOf(live['kube-apiserver'].image)].find(
    (each) => !sameVersion(each, hopVersionOf(run)),
  );
  if (version)
    throw new StepFailed(`${joined.name} runs ${version}, not ${hopVersionOf(run)}. Check the control plane's AMI.`);

  const identity = etcdIdentityOf(live.etcd, joined.name);
  const { observer, etcd } = await observeFromOtherNode(context, instance.id, [identity.url]);
  const member = etcd.members.find(({ id }) => id === etcd.memberAt(identity.url));
  if (!member?.healthy || member.learner)
    throw new NotYet(`${joined.name} is not yet a healthy, voting member of etcd`);

  const targets = await joinBalancers(joined.name, instance, observer);
  const { imagesConfig } = observer.controlPlane;
  // Prepull also stages kubeadm and kubectl, which this node needs to create join tokens and to upgrade the add-ons.
  await hosts.run(host, 'prepull', {
    SOURCE: run.settings.binaries,
    VERSION: hopVersionOf(run),
    CONFIG: imagesConfig,
    KEEP_DAYS: '',
  });

  const { uid, createdAt, kubelet, addresses } = joined;
  const files = byComponent((component) => ({
    before: { image: live[component].image, digest: live[component].digest },
  }));
  await records.put('node', instance.id, {
    ...host,
    uid,
    createdAt,
    kubelet,
    addresses,
    controlPlane: { manifests: files, etcd: { ...identity, memberId: member.id }, criSocket, targets, imagesConfig },
  });
  await setControlPlane(context, instance.id, true);
  if (!upgrade.surge) {
    await removeScaleInProtection(context, upgrade);
    Object.assign(rollout, { turns: [], proven: true });
  }
  return done(`${joined.name} (${instance.id})`);
});
