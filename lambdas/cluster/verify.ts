import { ADDONS, componentsIn } from '../../core/kubeadm/components.ts';
import { readConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { expectationFor } from '../../core/policy/expectation.ts';
import { describeHop } from '../../core/policy/hops.ts';
import { toleratedNotReadyWorkers } from '../../core/policy/unavailable-workers.ts';
import { sameVersion, tagOf, versionIn } from '../../core/policy/version.ts';
import { etcdMemberOf, isSelfHosted } from '../../core/run/records.ts';
import { hopVersionOf, type Run } from '../../core/run/run.ts';
import { instanceFinder } from '../clients/ec2/instance-finder.ts';
import { instancesOf } from '../clients/ec2/instances.ts';
import { type Api, connect } from '../clients/kubernetes/api.ts';
import { readClusterConfiguration, readMirrorPods, whyNotRolledOut } from '../clients/kubernetes/control-plane.ts';
import { CORDONED_BY, listNodes } from '../clients/kubernetes/nodes.ts';
import { readRollout } from '../clients/kubernetes/rollouts.ts';
import { whyExternalEtcdIsUnhealthy } from '../clients/run-command/etcd.ts';
import { type ControlPlaneContext, loadControlPlane } from '../control-plane/context.ts';
import { done, type StepFunction, waiting } from '../runtime/step.ts';

/** Yields a description of everything that is not yet in the state in which the run should leave it. */
type Check = (context: ControlPlaneContext, api: Api) => AsyncIterable<string>;

const nodes: Check = async function* ({ run }, api) {
  const [all, instances] = await Promise.all([listNodes(api), instancesOf(run.request.cluster)]);
  // A Node may outlive an instance that was interrupted or scaled in.
  const own = all.filter(instanceFinder(instances)).filter(({ foreign }) => !foreign);
  const excused = toleratedNotReadyWorkers(own, hopVersionOf(run)).map(({ name }) => name);
  for (const { name, kubelet, ready, annotations, cordoned, taints } of own) {
    if (run.intent.to && run.hop?.rollsNodes && !sameVersion(kubelet, run.hop.to))
      yield `${name} has kubelet ${kubelet}`;
    if (!ready && !excused.includes(name)) yield `${name} is not Ready`;
    if (CORDONED_BY in annotations) yield `${name} is still cordoned`;
    if (!cordoned && taints.some(({ key }) => key === 'node.kubernetes.io/unschedulable'))
      yield `${name} still has its cordon's taint`;
  }
};

const components: Check = async function* ({ all }, api) {
  const mirrorOf = await readMirrorPods(api);
  for (const node of all) {
    for (const component of componentsIn(node.controlPlane.manifests)) {
      const { image } = expectationFor(node, component, 'forward');
      const mirror = mirrorOf(node.name, component);
      const isReady = isSelfHosted(node, component)
        ? !(await whyNotRolledOut(api, component, image))
        : mirror?.image === image && mirror.ready;
      if (!isReady) yield `${component} on ${node.name} is not Ready with ${image}`;
    }
  }
};

const etcd: Check = async function* (context) {
  const { all, node: first } = context;
  if (!first.controlPlane.etcd)
    return yield* [whyExternalEtcdIsUnhealthy(await context.externalEtcd(first)) ?? []].flat();
  const { members } = await context.etcd();
  if (members.length !== all.length) yield `etcd lists ${members.length} members for ${all.length} nodes`;
  for (const node of all) {
    const tag = tagOf(expectationFor(node, 'etcd', 'forward').image);
    const { healthy, version = '' } = members.find(({ id }) => id === etcdMemberOf(node).memberId) ?? {};
    if (!healthy || (versionIn(tag) && !sameVersion(version, tag)))
      yield `etcd on ${node.name} is not a healthy member at ${tag}`;
  }
};

const objects: Check = async function* ({ run, records }, api) {
  const { kubernetesVersion } = readConfiguration(await readClusterConfiguration(api));
  if (kubernetesVersion !== hopVersionOf(run)) yield `kubeadm-config says ${kubernetesVersion}`;
  const { addons } = await records.get('cluster');
  for (const addon of ADDONS) {
    const rollout = addons[addon] ? await readRollout(api, addon) : undefined;
    if (rollout && rollout.image !== addons[addon]) yield `${addon} has the image ${rollout.image}`;
    if (rollout?.unfinished) yield rollout.unfinished;
  }
};

/** After a hop, the run parks for a soak, succeeds, or continues to its next hop as a resumed run would. */
function endOfHop({ request: { cluster }, to, intent, hop }: Run) {
  if (hop?.kind === 'emulation') {
    const message = `${cluster} runs ${describeHop(hop)}, for as long as you like. \`replank commit ${cluster}\` finishes the upgrade, and \`replank rollback ${cluster}\` goes back.`;
    return done(undefined, { soak: 'on', reason: 'soaking', outcome: { state: 'parked', message } });
  }
  if (hop && !hop.isLast)
    return done(`at ${describeHop(hop)}`, { hop: { ...hop, isDone: true }, resumedFrom: 'parked' });
  const message = `${cluster} is at ${to}${intent.configuration ? ', with its new configuration' : ''}.`;
  return done(undefined, { reason: 'upgraded', outcome: { state: 'succeeded', message } });
}

export const verify: StepFunction = async (stepContext) => {
  const [context, api] = await Promise.all([loadControlPlane(stepContext), connect(stepContext.run)]);
  const uploadsConfiguration = stepContext.run.hop?.kind === 'version';
  for (const check of [nodes, components, etcd, ...(uploadsConfiguration ? [objects] : [])]) {
    for await (const mismatch of check(context, api)) return waiting(mismatch);
  }
  return endOfHop(stepContext.run);
};
