import { byComponent, COMPONENTS } from '../../../core/kubeadm/components.ts';
import { patchesOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import { sameVersion, tagOf } from '../../../core/policy/version.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import type { Turn } from '../../../core/run/pool-rollout.ts';
import { hopVersionOf, secondsAt } from '../../../core/run/run.ts';
import { asWords } from '../../../ssm/operations.ts';
import { inheritLabelsAndTaints } from '../../clients/kubernetes/nodes.ts';
import type { Host } from '../../clients/run-command/host.ts';
import { join } from '../../nodes/joining.ts';
import { makeRoom } from '../../nodes/launching.ts';
import { nodeWith } from '../../nodes/nodes-snapshot.ts';
import { awaitsAttaching, newReplacement, obtain, unshield } from '../../nodes/replacing.ts';
import { requireUnprotected } from '../../nodes/safeguards.ts';
import { done, within } from '../../runtime/step.ts';
import { etcdIdentityOf } from '../membership.ts';
import { requireOthersHealthy, type Succession, seenBeside, setControlPlane, succeeding } from './context.ts';
import { joinBalancers } from './load-balancer.ts';

/** User data may still be at work when the agent first answers. */
const FILES_SECONDS = 90;

/** The step's own deadline allows for a lifecycle hook on an instance that the group has launched, which is too long to wait for anything else. */
const withinJoinTime = <T>({ run }: Succession, work: Promise<T>) =>
  within(run.settings.timeouts.joinSeconds, run, work);

async function begin(succession: Succession): Promise<Turn> {
  const { run, records, step, window } = succession;
  await requireOthersHealthy(succession);
  const {
    name = 'the vacancy',
    uid = '',
    instanceId = '',
    kubelet = '',
  } = step.node ? await records.get('node', step.node.instanceId) : {};
  const surge = step.node !== undefined;
  if (surge) requireUnprotected(succession, { name, uid, instanceId }, run.position.since);
  const turn: Turn = {
    name,
    uid,
    instanceId,
    kubelet,
    surge,
    state: 'launching',
    since: new Date().toISOString(),
    replacement: newReplacement(run, instanceId, surge ? undefined : ''),
  };
  window.turns = [turn];
  await succession.save();
  return turn;
}

export const launchMember = succeeding(async (succession, begun) => {
  const turn = begun ?? (await withinJoinTime(succession, begin(succession)));
  await makeRoom(succession.records, succession.requireGroup(), Number(awaitsAttaching(succession, turn)));
  const { instance, lifecycle } = await withinJoinTime(succession, obtain(succession, turn));
  if (lifecycle !== 'InService') throw new NotYet(`${instance.id} is ${lifecycle} in its group`);
  return done(instance.id);
});

/** kubeadm join brings none of these along, and an API server with another encryption key would write what no other can read. */
async function requireSameFiles({ hosts, records, cluster, run, step }: Succession, newcomer: Host) {
  const all = await records.controlPlane();
  const model = all.find(({ instanceId }) => instanceId === step.node?.instanceId) ?? all[0] ?? newcomer;
  const parameters = { WORDS: asWords(cluster.joining.files), PATCHES: patchesOf(run.settings) };
  const [wanted, found] = await Promise.all([
    hosts.run(model, 'find-files', parameters),
    hosts.run(newcomer, 'find-files', parameters),
  ]);
  const faults = Object.entries(wanted).flatMap(([path, digest]) =>
    !digest || found[path] === digest ? [] : `${path} ${found[path] ? 'differs' : 'is missing'}`,
  );
  if (faults.length === 0) return;
  const message = `On ${newcomer.name}, compared with ${model.name}, ${faults.join(', ')}. Put it in the AMI or the user data.`;
  throw secondsAt(run.position) < FILES_SECONDS ? new NotYet(message) : new StepFailed(message);
}

export const joinMember = succeeding(async (succession, turn) => {
  if (!turn) throw new StepFailed('No control-plane node is being replaced.');
  const { instanceId = '', address } = turn.replacement ?? {};
  const newcomer = { name: instanceId, instanceId };
  if (!(await succession.hosts.hasSent(newcomer, 'make-key'))) {
    await requireSameFiles(succession, newcomer);
    await requireOthersHealthy(succession);
  }
  await join(succession, newcomer, { controlPlaneAddress: address });
  return done();
});

/** The new node is on record, as one of the control plane, once all that a gate asks of a node holds for it. */
export const awaitMember = succeeding(async (succession, found) => {
  const { hosts, records, run, window } = succession;
  if (!found) return done();
  const { instance, joined } = await obtain(succession, found);
  if (!joined?.ready) throw new NotYet(`${instance.id} is not a Ready Node`);
  await inheritLabelsAndTaints(succession.api, joined, nodeWith(succession, found));
  const host = { name: joined.name, instanceId: instance.id };
  const { manifests, healthy, criSocket } = await hosts.run(host, 'inspect', {});
  const sick = COMPONENTS.find((component) => !healthy[component]);
  if (sick) throw new NotYet(`${sick} on ${joined.name} is not healthy`);
  const live = byComponent((component) => readManifest(manifests[component] ?? ''));
  const version = [joined.kubelet, tagOf(live['kube-apiserver'].image)].find(
    (each) => !sameVersion(each, hopVersionOf(run)),
  );
  if (version)
    throw new StepFailed(`${joined.name} runs ${version}, not ${hopVersionOf(run)}. Check the control plane's AMI.`);

  const identity = etcdIdentityOf(live.etcd, joined.name);
  const { asked, etcd } = await seenBeside(succession, instance.id, [identity.url]);
  const member = etcd.members.find(({ id }) => id === etcd.memberAt(identity.url));
  if (!member?.healthy || member.learner)
    throw new NotYet(`${joined.name} is not yet a healthy, voting member of etcd`);

  const targets = await joinBalancers(joined.name, instance, asked);
  const { imagesConfig } = asked.controlPlane;
  // It stages the kubeadm and kubectl with which this node will invite the next, or upgrade the add-ons.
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
  await setControlPlane(succession, instance.id, true);
  if (!found.surge) {
    await unshield(succession, found);
    Object.assign(window, { turns: [], proven: true });
  }
  return done(`${joined.name} (${instance.id})`);
});
