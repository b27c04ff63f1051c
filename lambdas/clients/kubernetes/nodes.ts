import type { V1Node, V1ObjectMeta, V1Taint } from '@kubernetes/client-node';
import * as z from 'zod';
import { NotYet } from '../../../core/run/errors.ts';
import { type Api, allOf } from './api.ts';

/** On a Node that replank has cordoned, with the run's id. A cordon without it is someone else's, and stays. */
export const CORDONED_BY = 'replank/cordoned-by';

export const CRI_SOCKET = 'kubeadm.alpha.kubernetes.io/cri-socket';

/** A name alone is not enough: addresses get reused, and node names with them. */
interface NodeIdentity {
  name: string;
  uid: string;
}

/** Why replank must leave a node alone, if it must. */
function foreignKindOf({
  labels = {},
  annotations = {},
}: V1ObjectMeta): 'cluster-api' | 'karpenter' | 'windows' | undefined {
  if ('cluster.x-k8s.io/machine' in annotations) return 'cluster-api';
  if ('karpenter.sh/nodepool' in labels || 'karpenter.sh/provisioner-name' in labels) return 'karpenter';
  return labels['kubernetes.io/os'] === 'windows' ? 'windows' : undefined;
}

/** The field manager of a label that replank has copied from a replaced node, so that the next one gets it too. */
const COPIER = 'replank-label-copy';
const OwnedLabels = z.object({ 'f:metadata': z.object({ 'f:labels': z.record(z.string(), z.unknown()) }) });

/** The API server notes which program set each label. Any other than kubectl will label the next node too. */
const labelsSetByHand = ({ managedFields = [] }: V1ObjectMeta) =>
  managedFields
    .filter(({ manager }) => manager === COPIER || manager?.startsWith('kubectl'))
    .flatMap(({ fieldsV1 }) => Object.keys(OwnedLabels.safeParse(fieldsV1).data?.['f:metadata']['f:labels'] ?? {}))
    .map((field) => field.replace(/^f:/, ''));

const summarize = ({ metadata = {}, spec = {}, status = {} }: V1Node) => ({
  name: metadata.name ?? '',
  uid: metadata.uid ?? '',
  resourceVersion: metadata.resourceVersion,
  annotations: metadata.annotations ?? {},
  createdAt: new Date(metadata.creationTimestamp ?? 0).toISOString(),
  isControlPlane: 'node-role.kubernetes.io/control-plane' in (metadata.labels ?? {}),
  foreign: foreignKindOf(metadata),
  instanceId: /\/(i-[0-9a-f]+)$/.exec(spec.providerID ?? '')?.[1],
  addresses: (status.addresses ?? []).filter(({ type }) => type === 'InternalIP').map(({ address }) => address),
  kubelet: status.nodeInfo?.kubeletVersion ?? '',
  /** Such as containerd://2.1.4. */
  runtime: status.nodeInfo?.containerRuntimeVersion ?? '',
  ready: status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false,
  cordoned: spec.unschedulable ?? false,
  taints: spec.taints ?? [],
  labels: metadata.labels ?? {},
  labelsSetByHand: labelsSetByHand(metadata),
  volumes: (status.volumesAttached ?? []).map(({ name }) => name),
});
export type Node = ReturnType<typeof summarize>;

export const listNodes = (api: Api) =>
  allOf((page) => api.call('list Nodes', ({ core }) => core.listNode(page)), summarize);

export async function findNode(api: Api, { name, uid }: NodeIdentity) {
  const node = await api.call(`read Node ${name}`, ({ core }) => core.readNode({ name }), { 404: () => undefined });
  return node?.metadata?.uid === uid ? summarize(node) : undefined;
}

interface Change {
  /** In these two, undefined removes an entry. */
  annotations?: Record<string, string | undefined>;
  labels?: Record<string, string | undefined>;
  taints?: V1Taint[];
  cordoned?: boolean;
  fieldManager?: string;
}

/** Changes a Node, provided that it is still as it was read, and returns it as it is then. */
async function patch(
  api: Api,
  node: Node,
  { annotations, labels, taints = node.taints, cordoned = node.cordoned, fieldManager }: Change,
) {
  const body = [
    { op: 'test', path: '/metadata/resourceVersion', value: node.resourceVersion },
    { op: 'add', path: '/metadata/annotations', value: { ...node.annotations, ...annotations } },
    { op: 'add', path: '/metadata/labels', value: { ...node.labels, ...labels } },
    { op: 'add', path: '/spec/taints', value: taints },
    { op: 'add', path: '/spec/unschedulable', value: cordoned },
  ];
  const patched = await api.call(
    `patch Node ${node.name}`,
    ({ core }) => core.patchNode({ name: node.name, body, fieldManager }),
    {
      422: () => {
        throw new NotYet(`Node ${node.name} changed while it was being patched`);
      },
    },
  );
  return summarize(patched);
}

/** Load balancer controllers let go of a Node that has this label. */
const NO_BALANCING = 'node.kubernetes.io/exclude-from-external-load-balancers';
const NO_SCALE_DOWN = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
/** Says that the annotation above is replank's. */
const SHIELDED = 'replank/shielded';
const OUTDATED = { key: 'replank/outdated', effect: 'PreferNoSchedule' };

export const isShielded = ({ annotations }: Pick<Node, 'annotations'>) => SHIELDED in annotations;
export const isCordonedBy = ({ annotations }: Node, runId: string) => annotations[CORDONED_BY] === runId;

export const isTainted = ({ taints }: Node) => taints.some(({ key }) => key === OUTDATED.key);
const untainted = ({ taints }: Node) => taints.filter(({ key }) => key !== OUTDATED.key);

export async function cordon(api: Api, node: Node, runId: string) {
  const labels = { [NO_BALANCING]: node.labels[NO_BALANCING] ?? 'replank' };
  if (!node.cordoned) await patch(api, node, { annotations: { [CORDONED_BY]: runId }, labels, cordoned: true });
}

/** Lifts replank's own cordon, and its taint. */
export async function uncordon(api: Api, node: Node) {
  const labels = node.labels[NO_BALANCING] === 'replank' ? { [NO_BALANCING]: undefined } : {};
  const isOurs = CORDONED_BY in node.annotations;
  if (!isOurs && !isTainted(node)) return;
  await patch(api, node, {
    annotations: { [CORDONED_BY]: undefined },
    labels,
    taints: untainted(node),
    cordoned: node.cordoned && !isOurs,
  });
}

/** So that an evicted pod goes to a node that is finished, if one has room, and moves only once. */
export const setTaint = async (api: Api, node: Node, wanted: boolean) =>
  isTainted(node) === wanted
    ? node
    : patch(api, node, { taints: wanted ? [...node.taints, OUTDATED] : untainted(node) });

/** A new node is empty at first, which is just what the cluster autoscaler removes. */
export async function setShield(api: Api, node: Node, wanted: boolean) {
  if (wanted ? NO_SCALE_DOWN in node.annotations : !isShielded(node)) return;
  const value = wanted ? 'true' : undefined;
  await patch(api, node, { annotations: { [NO_SCALE_DOWN]: value, [SHIELDED]: value } });
}

/** These say what state one node is in, and not what its place in the cluster is for. */
const TAINT_OF_STATE =
  /^node\.(cloudprovider\.)?kubernetes\.io\/|^replank\/|autoscaler|karpenter|termination|not-?ready/i;

/** Gives a replacement what it lacks of the taints of the node that it replaces, and of the labels that were set by hand. */
export async function inheritLabelsAndTaints(api: Api, node: Node, old: Node | undefined) {
  if (!old) return node;
  const labels = Object.entries(old.labels).filter(
    ([key]) => old.labelsSetByHand.includes(key) && !(key in node.labels),
  );
  const taints = old.taints.filter(
    ({ key }) => !TAINT_OF_STATE.test(key) && !node.taints.some((own) => own.key === key),
  );
  if (labels.length + taints.length === 0) return node;
  return patch(api, node, {
    labels: Object.fromEntries(labels),
    taints: [...node.taints, ...taints],
    fieldManager: COPIER,
  });
}

/**
 * From v1.34 on, kubeadm removes this annotation from the node that it runs on, counting on a file that it writes with
 * the kubelet's new configuration. A node that has neither is one that kubeadm refuses to work on, so the annotation
 * goes back wherever the node keeps, or regains, its old files.
 */
export async function restoreCriSocket(api: Api, { criSocket, ...identity }: NodeIdentity & { criSocket?: string }) {
  const node = criSocket && (await findNode(api, identity));
  if (node && !(CRI_SOCKET in node.annotations)) await patch(api, node, { annotations: { [CRI_SOCKET]: criSocket } });
}

/** It is fine if the Node is gone already (404), or if another has taken its name (409). */
export async function deleteNode(api: Api, { name, uid }: NodeIdentity) {
  const fine = () => undefined;
  await api.call(`delete Node ${name}`, ({ core }) => core.deleteNode({ name, body: { preconditions: { uid } } }), {
    404: fine,
    409: fine,
  });
}

/** The Node that an instance registered. Without a provider id, one that is older than the instance only shares its address. */
export const nodeOfInstance = (nodes: Node[], instance: { id: string; address?: string; launchedAt: string }) =>
  nodes.find((node) =>
    node.instanceId
      ? node.instanceId === instance.id
      : node.addresses.includes(instance.address ?? '') && node.createdAt >= instance.launchedAt,
  );
