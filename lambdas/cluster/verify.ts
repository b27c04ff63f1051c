import { compact } from 'es-toolkit';
import { coversNode, describeScope, describeVersionOf } from '../../core/api/scope.ts';
import type { Reason } from '../../core/api/state-changes.ts';
import { isOlderThan } from '../../core/kubeadm/certificates.ts';
import { ADDONS, componentsIn, entriesOf } from '../../core/kubeadm/components.ts';
import { readConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { expectationFor } from '../../core/policy/expectation.ts';
import { describeHop, type Hop } from '../../core/policy/hops.ts';
import { leftForLater } from '../../core/policy/left-for-later.ts';
import { isKubeletAt } from '../../core/policy/outdated-nodes.ts';
import { notReadyWorkersToleratedBy } from '../../core/policy/unavailable-workers.ts';
import { sameVersion, tagOf, versionIn } from '../../core/policy/version.ts';
import { etcdMemberOf, isSelfHosted } from '../../core/run/records.ts';
import { hopVersionOf } from '../../core/run/run.ts';
import { type Api, connect } from '../clients/kubernetes/api.ts';
import { readClusterConfiguration, readMirrorPods, whyNotRolledOut } from '../clients/kubernetes/control-plane.ts';
import { CORDONED_BY } from '../clients/kubernetes/nodes.ts';
import { readRollout } from '../clients/kubernetes/rollouts.ts';
import { whyExternalEtcdIsUnhealthy } from '../clients/run-command/etcd.ts';
import { type ControlPlaneContext, loadControlPlane } from '../control-plane/context.ts';
import { managedNodes } from '../nodes/managed-nodes.ts';
import { done, type StepContext, type StepFunction, waiting } from '../runtime/step.ts';

/** Yields a description of everything that is not yet in the state in which the run should leave it. */
type Check = (context: ControlPlaneContext, api: Api) => AsyncIterable<string>;

const nodes: Check = async function* (context, api) {
  const { run, records } = context;
  const [own, { sources }] = await Promise.all([managedNodes(run, api), records.get('cluster')]);
  const excused = notReadyWorkersToleratedBy(run.intent, own, hopVersionOf(run)).map(({ name }) => name);
  for (const { name, pool, kubelet, ready, annotations, cordoned, taints } of own) {
    const wanted = run.intent.to && run.hop?.rollsNodes && coversNode(run.intent, { pool }) && run.hop.to;
    if (wanted && !isKubeletAt(kubelet, wanted, sources[pool ?? ''])) yield `${name} has kubelet ${kubelet}`;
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

/** A node's clock may be behind, and its new certificates then expire that much earlier. */
const CLOCK_SKEW_MS = 600_000;

const certificates: Check = async function* ({ run, all, hosts, certificatesDir: PKI }, api) {
  const configuration = readConfiguration(await readClusterConfiguration(api));
  for (const node of all) {
    const { credentials } = await hosts.run(node, 'read-certificates', { PKI });
    for (const [component, { after }] of entriesOf(node.controlPlane.manifests))
      if (after && isOlderThan(Date.parse(run.createdAt) - CLOCK_SKEW_MS, credentials[component], configuration))
        yield `${component} on ${node.name} still has an old certificate`;
  }
};

const CHECKS_OF_HOP: Partial<Record<Hop['kind'], Check>> = { version: objects, certificates };

/** What a run has achieved, and what it has left for later. */
async function successOf(context: StepContext, api: Api): Promise<[Reason, string]> {
  const { request, to, intent, kind } = context.run;
  const scope = describeScope(intent, request.cluster);
  if (kind === 'renew-certificates') return ['renewed', `The control plane of ${scope} runs with new certificates.`];
  if (kind === 'roll') return ['rolled', `The nodes of ${scope} are rolled.`];
  const reached = `${describeVersionOf(intent, request.cluster, to)}${intent.configuration ? ', with its new configuration' : ''}.`;
  const left = intent.only ? leftForLater(intent, request.cluster, to, await managedNodes(context.run, api)) : [];
  return ['upgraded', [reached, ...left.map(({ message, remedy }) => `${message} ${remedy}`)].join('\n')];
}

/** After a hop, the run parks for a soak, succeeds, or continues to its next hop as a resumed run would. */
async function endOfHop(context: StepContext, api: Api) {
  const {
    request: { cluster },
    hop,
  } = context.run;
  if (hop?.kind === 'emulation') {
    const message = `${cluster} runs ${describeHop(hop)}, for as long as you like. \`replank commit ${cluster}\` finishes the upgrade, and \`replank rollback ${cluster}\` goes back.`;
    return done(undefined, { soak: 'on', reason: 'soaking', outcome: { state: 'parked', message } });
  }
  if (hop && !hop.isLast)
    return done(`at ${describeHop(hop)}`, { hop: { ...hop, isDone: true }, resumedFrom: 'parked' });
  const [reason, message] = await successOf(context, api);
  return done(undefined, { reason, outcome: { state: 'succeeded', message } });
}

export const verify: StepFunction = async (stepContext) => {
  const [context, api] = await Promise.all([loadControlPlane(stepContext), connect(stepContext.run)]);
  const { hop } = stepContext.run;
  for (const check of compact([nodes, components, etcd, hop && CHECKS_OF_HOP[hop.kind]])) {
    for await (const mismatch of check(context, api)) return waiting(mismatch);
  }
  return endOfHop(stepContext, api);
};
