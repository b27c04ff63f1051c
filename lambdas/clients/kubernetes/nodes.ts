import type { V1Node, V1ObjectMeta, V1Taint } from '@kubernetes/client-node';
import * as z from 'zod';
import { NotYet } from '../../../core/run/errors.ts';
import { type Api, listAllPages, readIfExists } from './api.ts';

/** The annotation on a Node that replank cordoned, holding the run's id. replank never lifts a cordon without it. */
export const CORDONED_BY = 'replank/cordoned-by';

export const CRI_SOCKET = 'kubeadm.alpha.kubernetes.io/cri-socket';

/** A Node's name is not enough to identify it: IP addresses are reused, and so are the names derived from them. */
type NodeIdentity = Pick<Node, 'name' | 'uid'>;

type ForeignKind = 'cluster-api' | 'karpenter' | 'windows';

/** The kind of a "foreign" node, which replank must not change: another tool manages the node, or it runs Windows. */
function foreignKindOf({ labels = {}, annotations = {} }: V1ObjectMeta): ForeignKind | undefined {
  if ('cluster.x-k8s.io/machine' in annotations) return 'cluster-api';
  if ('karpenter.sh/nodepool' in labels || 'karpenter.sh/provisioner-name' in labels) return 'karpenter';
  return labels['kubernetes.io/os'] === 'windows' ? 'windows' : undefined;
}

/** The field manager of labels that replank copied from a replaced node, so that a later replacement gets them too. */
const LABEL_COPY_MANAGER = 'replank-label-copy';
const OwnedLabels = z.object({ 'f:metadata': z.object({ 'f:labels': z.record(z.string(), z.unknown()) }) });

/** The labels that kubectl set or replank copied. Any other field manager will label the new node by itself. */
const labelsSetByHand = ({ managedFields = [] }: V1ObjectMeta) =>
  managedFields
    .filter(({ manager }) => manager === LABEL_COPY_MANAGER || manager?.startsWith('kubectl'))
    .flatMap(({ fieldsV1 }) => Object.keys(OwnedLabels.safeParse(fieldsV1).data?.['f:metadata']['f:labels'] ?? {}))
    .map((field) => field.replace(/^f:/, ''));

export const summarizeNode = ({ metadata = {}, spec = {}, status = {} }: V1Node) => ({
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
export type Node = ReturnType<typeof summarizeNode>;

/** A control-plane node that another tool manages is a blocker, and so is not simply left alone. */
export const isManaged = ({ foreign, isControlPlane }: Node) => isControlPlane || !foreign;

export const listNodes = (api: Api) =>
  listAllPages((page) => api.call('list Nodes', ({ core }) => core.listNode(page)), summarizeNode);

export async function findNode(api: Api, { name, uid }: NodeIdentity) {
  const node = await readIfExists(api, `Node ${name}`, ({ core }) => core.readNode({ name }));
  return node?.metadata?.uid === uid ? summarizeNode(node) : undefined;
}

interface Change {
  /** In `annotations` and `labels`, undefined removes an entry. */
  annotations?: Record<string, string | undefined>;
  labels?: Record<string, string | undefined>;
  taints?: V1Taint[];
  cordoned?: boolean;
  fieldManager?: string;
}

/** Patches a Node, provided that the Node has not changed since it was read. Returns the patched Node. */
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
  return summarizeNode(patched);
}

/** Load balancer controllers deregister a Node that has this label. */
const EXCLUDE_FROM_LBS = 'node.kubernetes.io/exclude-from-external-load-balancers';
const SCALE_DOWN_DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
/** This annotation records that replank set scale-down-disabled, and so may remove it. */
const SCALE_DOWN_DISABLED_BY_REPLANK = 'replank/shielded';
const OUTDATED = { key: 'replank/outdated', effect: 'PreferNoSchedule' };

export const hasScaleDownProtection = ({ annotations }: Pick<Node, 'annotations'>) =>
  SCALE_DOWN_DISABLED_BY_REPLANK in annotations;
export const isCordonedBy = ({ annotations }: Node, runId: string) => annotations[CORDONED_BY] === runId;

export const hasOutdatedTaint = ({ taints }: Node) => taints.some(({ key }) => key === OUTDATED.key);
const otherTaintsOf = ({ taints }: Node) => taints.filter(({ key }) => key !== OUTDATED.key);

export async function cordon(api: Api, node: Node, runId: string) {
  const labels = { [EXCLUDE_FROM_LBS]: node.labels[EXCLUDE_FROM_LBS] ?? 'replank' };
  if (!node.cordoned) await patch(api, node, { annotations: { [CORDONED_BY]: runId }, labels, cordoned: true });
}

/** Removes replank's own cordon and its outdated taint. */
export async function uncordon(api: Api, node: Node) {
  const labels = node.labels[EXCLUDE_FROM_LBS] === 'replank' ? { [EXCLUDE_FROM_LBS]: undefined } : {};
  const isOurCordon = CORDONED_BY in node.annotations;
  if (!isOurCordon && !hasOutdatedTaint(node)) return;
  await patch(api, node, {
    annotations: { [CORDONED_BY]: undefined },
    labels,
    taints: otherTaintsOf(node),
    cordoned: node.cordoned && !isOurCordon,
  });
}

/** The taint steers evicted pods to upgraded nodes that have room, so that each pod moves only once. */
export const setOutdatedTaint = async (api: Api, node: Node, wanted: boolean) =>
  hasOutdatedTaint(node) === wanted
    ? node
    : patch(api, node, { taints: wanted ? [...node.taints, OUTDATED] : otherTaintsOf(node) });

/** Protects a new node from the cluster autoscaler, which would remove the node while it is still empty. */
export async function setScaleDownProtection(api: Api, node: Node, wanted: boolean) {
  if (wanted ? SCALE_DOWN_DISABLED in node.annotations : !hasScaleDownProtection(node)) return;
  const value = wanted ? 'true' : undefined;
  await patch(api, node, { annotations: { [SCALE_DOWN_DISABLED]: value, [SCALE_DOWN_DISABLED_BY_REPLANK]: value } });
}

/** These taints describe one node's condition and not its purpose, so a replacement does not inherit them. */
const CONDITION_TAINT =
  /^node\.(cloudprovider\.)?kubernetes\.io\/|^replank\/|autoscaler|karpenter|termination|not-?ready/i;

/** Copies the old node's taints and hand-set labels to its replacement, where the replacement lacks them. */
export async function inheritLabelsAndTaints(api: Api, node: Node, old: Node | undefined) {
  if (!old) return node;
  const labels = Object.entries(old.labels).filter(
    ([key]) => old.labelsSetByHand.includes(key) && !(key in node.labels),
  );
  const taints = old.taints.filter(
    ({ key }) => !CONDITION_TAINT.test(key) && !node.taints.some((own) => own.key === key),
  );
  if (labels.length + taints.length === 0) return node;
  return patch(api, node, {
    labels: Object.fromEntries(labels),
    taints: [...node.taints, ...taints],
    fieldManager: LABEL_COPY_MANAGER,
  });
}

/**
 * From v1.34 on, kubeadm removes the cri-socket annotation from the node that it runs on, and relies instead on a file
 * that it writes with the kubelet's new configuration. kubeadm refuses to work on a node that has neither, so the
 * annotation is restored on any node that keeps or regains its old files.
 */
export async function restoreCriSocket(api: Api, { criSocket, ...identity }: NodeIdentity & { criSocket?: string }) {
  const node = criSocket && (await findNode(api, identity));
  if (node && !(CRI_SOCKET in node.annotations)) await patch(api, node, { annotations: { [CRI_SOCKET]: criSocket } });
}

/** Succeeds also if the Node is already gone (404), or if another Node has taken its name (409). */
export async function deleteNode(api: Api, { name, uid }: NodeIdentity) {
  const ignore = () => undefined;
  await api.call(`delete Node ${name}`, ({ core }) => core.deleteNode({ name, body: { preconditions: { uid } } }), {
    404: ignore,
    409: ignore,
  });
}

/** Finds an instance's Node. Without a provider id, a Node older than the instance merely shares its IP address. */
export const nodeOfInstance = (nodes: Node[], instance: { id: string; address?: string; launchedAt: string }) =>
  nodes.find((node) =>
    node.instanceId
      ? node.instanceId === instance.id
      : node.addresses.some((address) => address === instance.address) && node.createdAt >= instance.launchedAt,
  );
