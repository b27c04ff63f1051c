/** PersistentVolumes, and the nodes that their data is on. */
import type { V1NodeSelectorRequirement, V1PersistentVolume } from '@kubernetes/client-node';
import { selects } from '../../../core/policy/selectors.ts';
import { type Api, listAllPages } from './api.ts';
import { attachmentNameOf } from './attachments.ts';

const ZONE_OR_REGION = /[/.](zone|zone-id|region)$/;
/** Matches label keys such as kubernetes.io/hostname, topology.topolvm.io/node and openebs.io/nodeid. */
const IDENTIFIES_NODE = /[/.](hostname|node|node-?name|node-?id)$/i;

const mayNameNodes = ({ key, operator }: V1NodeSelectorRequirement) => operator === 'In' && !ZONE_OR_REGION.test(key);

export function summarizeVolume({ metadata, spec = {}, status }: V1PersistentVolume) {
  const { claimRef, local, hostPath, nodeAffinity, persistentVolumeReclaimPolicy: policy = 'Retain' } = spec;
  const terms = (nodeAffinity?.required?.nodeSelectorTerms ?? []).map(({ matchExpressions = [], matchFields = [] }) => [
    ...matchExpressions,
    ...matchFields,
  ]);
  const isBound = status?.phase === 'Bound';
  return {
    name: metadata?.name ?? '',
    namespace: claimRef?.namespace ?? '',
    /** The PersistentVolumeClaim, as namespace/name. A released volume still names its former claim. */
    claim: `${claimRef?.namespace}/${claimRef?.name}`,
    isBound,
    /** The volume is bound, or is released with the Retain policy, so nobody has asked to delete its data. */
    hasData: isBound || (status?.phase === 'Released' && policy === 'Retain'),
    /** The volume is a directory or a device on some node, whatever its node affinity says. */
    isOnHost: (local ?? hostPath) !== undefined,
    terms,
    /** The node affinity requirements that may name particular nodes. */
    pins: terms.flat().filter(mayNameNodes),
    attachment: attachmentNameOf(spec),
  };
}
export type Volume = ReturnType<typeof summarizeVolume>;

export const listVolumes = (api: Api) =>
  listAllPages((page) => api.call('list volumes', ({ core }) => core.listPersistentVolume(page)), summarizeVolume);

export interface NamedNode {
  name: string;
  instanceId?: string;
  labels: Record<string, string>;
}

/** Whether the volume's required node affinity names this node, alone or among others. */
export function isPinnedTo({ pins }: Volume, { name, instanceId, labels }: NamedNode) {
  const namesNode = (value: string) =>
    value === name || value === instanceId || value === labels['kubernetes.io/hostname'];
  return pins.some(({ key, values = [] }) =>
    values.some((value) => namesNode(value) || (value === labels[key] && IDENTIFIES_NODE.test(key))),
  );
}

/** Whether a local or hostPath volume could have been written on this node, as far as its affinity tells. */
export const mayBeOn = ({ isOnHost, terms }: Volume, { name, labels }: NamedNode) =>
  isOnHost &&
  (terms.length === 0 ||
    terms.some((matchExpressions) => selects({ matchExpressions }, { ...labels, 'metadata.name': name })));
