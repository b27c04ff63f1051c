import * as z from 'zod';
import { Diagnosis } from '../api/diagnosis.ts';
import { Order } from '../api/operator-actions.ts';
import { Addon, Component, componentsIn, entryOf, PerComponent } from '../kubeadm/components.ts';
import { Direction, Step } from '../procedures/steps.ts';
import { StepFailed } from './errors.ts';
import { Examination } from './host-facts.ts';
import { Window } from './pool-rollout.ts';
import { Spell } from './state-intervals.ts';

const Manifest = z.object({ image: z.string(), digest: z.string(), emulates: z.string().optional() });

const Encrypted = z.object({ encrypted: z.string() });

const Targets = z.array(
  z.object({
    group: z.string(),
    id: z.string(),
    port: z.int().optional(),
    /** An address outside the target group's VPC can only be registered with this. */
    zone: z.literal('all').optional(),
  }),
);

const ControlPlane = z.object({
  /**
   * `after` is absent where nothing changes, and equal to `before` where only certificates do. It is `placed` if an
   * earlier attempt has swapped it in.
   */
  manifests: PerComponent(z.object({ before: Manifest, after: Manifest.optional(), placed: z.boolean().optional() })),
  /** Absent where etcd is external. */
  etcd: z
    .object({
      memberId: z.string(),
      name: z.string(),
      url: z.string(),
      peerUrl: z.string(),
      dataDir: z.string(),
      /** The image that unpacks a snapshot, where the one from before the run cannot. */
      restoreImage: z.string().optional(),
      /** Set where the member moves to TLS: its client URL then, and its peer URL before and after. */
      securing: z.object({ url: z.string(), forward: z.string(), back: z.string() }).optional(),
    })
    .optional(),
  /** All but etcd are pods of DaemonSets. */
  selfHosted: z.boolean().optional(),
  criSocket: z.string().optional(),
  /** The API server's certificate is to have other names. */
  reissue: z.boolean().optional(),
  /** Empty for the only API server, which never leaves its load balancer. */
  targets: Targets,
  /** A kubeadm configuration that lists just the images that this cluster will use. */
  imagesConfig: z.string(),
});

const NodeRecord = z.object({
  name: z.string(),
  uid: z.string(),
  instanceId: z.string(),
  createdAt: z.string(),
  kubelet: z.string(),
  /** Of a worker. */
  pool: z.string().optional(),
  /** Of a control-plane node. */
  addresses: z.array(z.string()).optional(),
  controlPlane: ControlPlane.optional(),
  /** The patches that keep its hand edits, as the parameter PATCH_FILES, encrypted. */
  patchFiles: z.string().optional(),
  /** Of the kubelet's config.yaml that the plan compared. The node refuses to overwrite another. */
  kubeletConfigDigest: z.string().optional(),
  /** The Node's annotation of that name, if it had one. */
  criSocket: z.string().optional(),
  /** replank has cordoned it, in this run or an earlier one, and has yet to uncordon it. */
  cordoned: z.boolean().optional(),
  /** Set before the node leaves its load balancer, and cleared once it is healthy there again. */
  outOfService: z.boolean().optional(),
  /** A component is added before its stand-in is raised, and taken off once that has gone. */
  standIns: z.array(Component).optional(),
});
export type NodeRecord = z.infer<typeof NodeRecord>;
export type ControlPlaneNode = NodeRecord & { controlPlane: z.infer<typeof ControlPlane> };
export const isControlPlane = (node: NodeRecord): node is ControlPlaneNode => node.controlPlane !== undefined;

export const isSelfHosted = ({ controlPlane }: ControlPlaneNode, component: Component) =>
  Boolean(controlPlane.selfHosted) && component !== 'etcd';

export const staticPodsOf = (node: ControlPlaneNode) =>
  componentsIn(node.controlPlane.manifests).filter((component) => !isSelfHosted(node, component));

export const manifestsOf = ({ controlPlane }: ControlPlaneNode, component: Component) =>
  entryOf(controlPlane.manifests, component);

export function memberOf({ name, controlPlane }: ControlPlaneNode) {
  if (!controlPlane.etcd) throw new StepFailed(`${name} has no etcd member, since etcd is external.`);
  return controlPlane.etcd;
}

/** Wherever its member may answer. */
export const etcdUrlsOf = ({ controlPlane: { etcd } }: ControlPlaneNode) =>
  [etcd?.url ?? [], etcd?.securing?.url ?? []].flat();

/** Written before a manifest moves, so it is also the record of a withheld one. */
const Swap = z.object({
  instanceId: z.string(),
  component: Component,
  /** For whoever has to put it back by hand. */
  backup: z.string(),
  hashBefore: z.string(),
  /** Set once the node has witnessed the new pod healthy. */
  hashAfter: z.string().optional(),
  /** Set for an etcd member that cannot go back: the cluster's version has risen, or its restart would cost the quorum. */
  stays: z.boolean().optional(),
  /** Set where the manifest was edited since: the edited one's digest, and what the component goes back to with the edit. */
  edited: z.object({ digest: z.string(), merged: Manifest }).optional(),
  /** The leg that restored the API without this controller, whose manifest somebody had removed or edited past merging. */
  leftAloneIn: z.int().optional(),
  /** Set once the component has been seen back as it was. */
  undone: z.boolean().optional(),
});
export type Swap = z.infer<typeof Swap>;
export const swapKey = (instanceId: string, component: Component) => `${instanceId}#${component}`;

const Cluster = z.object({
  /** Instance ids. */
  controlPlane: z.array(z.string()),
  certificatesDir: z.string(),
  /** Where an external etcd serves HTTP, if kubeadm's configuration says. */
  etcdHttpUrls: z.array(z.string()).default([]),
  /** Of the ClusterConfiguration that the manifests were rendered from. */
  configDigest: z.string(),
  /** The image that each add-on is to end with. An add-on that the cluster does without is absent. */
  addons: z.partialRecord(Addon, z.string()),
  /** The Services behind fail-closed webhooks that had a ready pod, each as namespace/name. */
  webhookBackends: z.array(z.string()),
  /** By pool that is replaced: its group, and what that is to launch from if it does not already. */
  sources: z.record(
    z.string(),
    z.object({
      group: z.string(),
      ami: z.string().optional(),
      version: z.string().optional(),
      replacesOthers: z.boolean().optional(),
    }),
  ),
  /** What a node needs to join: the endpoint, whether its name is in /etc/hosts, and the files that a control-plane node must have. */
  joining: z.object({ endpoint: z.string(), viaHostsFile: z.boolean(), bindPort: z.int(), files: z.array(z.string()) }),
  /** The images that the control plane's kubelets would pull, and those that workers are to. */
  pulls: z.object({ controlPlane: z.array(z.string()), workers: z.array(z.string()) }),
  /** By Auto Scaling group: the processes that must not run meanwhile. */
  hazards: z.record(z.string(), z.array(z.string())),
  controlPlaneGroups: z.array(z.string()).default([]),
});

/** What a run stores beside itself, by kind. A kind with one record has the empty key. */
export const RECORDS = {
  /** Its JSON, compressed and in base64, which fits an item for the largest cluster. */
  plan: z.object({ gzip: z.string(), at: z.iso.datetime().optional() }),
  /** By time: a plan that a later one has replaced, which no longer shows what was done between them. */
  'earlier-plan': z.object({ gzip: z.string(), at: z.iso.datetime().optional() }),
  diagnosis: Diagnosis,
  /** By step and instance id, so that a plan of many nodes can go on where it left off. */
  examination: z.object({
    instanceId: z.string(),
    result: z.union([Encrypted, Examination, z.object({ failure: z.string() })]),
  }),
  cluster: Cluster,
  /** The nodes on which the plan made a staging folder. */
  staging: z.object({ hosts: z.array(z.object({ name: z.string(), instanceId: z.string() })) }),
  /** The latest order that was accepted. */
  order: Order,
  /** By leg: why it was begun. */
  turn: z.object({
    why: z.string(),
    failed: z.boolean(),
    /** Set on a leg that restores the API: the instance ids of the nodes on which an earlier try at that has failed. */
    recoversWithout: z.array(z.string()).optional(),
  }),
  /** By leg and index. One that is done has its `seconds`. */
  step: z.object({
    step: Step,
    direction: Direction,
    index: z.int(),
    startedAt: z.iso.datetime().optional(),
    seconds: z.number().optional(),
    note: z.string().optional(),
  }),
  /** By instance id. */
  node: NodeRecord,
  swap: Swap,
  /** By group: its objects as the kubeadms of two versions generate them. */
  generated: Encrypted.extend({ from: z.string(), to: z.string() }),
  /** By attempt and group: each object that is changed, before and after. */
  written: Encrypted,
  /** By attempt, group and leg: those changes have been undone, but for what the note names. */
  reverted: z.object({ note: z.string().optional() }),
  /** By component: how its DaemonSet rolled before replank changed that, as a JSON patch. */
  strategy: z.object({ patch: z.string() }),
  /** By digest: the pod template of a self-hosted component, in JSON, encrypted. */
  template: z.object({ json: z.string() }),
  /** The node through which DaemonSets that pull images were made, until they have been removed. */
  pullers: z.object({ name: z.string(), instanceId: z.string(), removed: z.boolean().optional() }),
  /** The first under the empty key, and each later attempt's under its id. */
  snapshot: z.object({
    /** The run had changed nothing yet. */
    isBeforeChanges: z.boolean().optional(),
    takenAt: z.iso.datetime(),
    node: z.string(),
    path: z.string(),
    url: z.string(),
    bytes: z.int(),
    sha256: z.string(),
  }),
  /** By group: the processes that this run suspended, which were running before. */
  suspension: z.object({
    group: z.string(),
    processes: z.array(z.string()),
    resumed: z.boolean().optional(),
    resumedAt: z.string().optional(),
    /** Why resuming them was not safe when it was last tried. */
    keptBecause: z.string().optional(),
  }),
  /** By group: a maximum size that this run raised, to make room for replacements. `last` is the one just before `to`. */
  headroom: z.object({
    group: z.string(),
    from: z.int(),
    last: z.int(),
    to: z.int(),
    restored: z.boolean().optional(),
  }),
  /** By attempt and pool: the launch template version that the group had, how it named it, and the one made from it. */
  image: z.object({
    templateId: z.string(),
    version: z.string(),
    selector: z.string(),
    created: z.string().optional(),
  }),
  /** By instance id: where a worker was registered before its drain. */
  targets: z.object({ targets: Targets }),
  /** By step: the instances whose /etc/hosts no longer gives the API's endpoint as the node that is removed. */
  'hosts-files': z.object({ instanceIds: z.array(z.string()) }),
  /** By pool. */
  window: Window,
  /** By pool and the revision of its window that ends them. */
  spells: z.object({ spells: z.array(Spell) }),
  /** By namespace and name: a Deployment of one pod that a drain has given a second, for this pod to go. */
  surge: z.object({
    namespace: z.string(),
    name: z.string(),
    node: z.string(),
    podUid: z.string(),
    restored: z.boolean().optional(),
  }),
  /** By the pod's UID: a pod that a drain has evicted. */
  eviction: z.object({ at: z.iso.datetime(), namespace: z.string(), name: z.string(), node: z.string() }),
  /** By attempt and name: a gate that has been passed, after which the step's own work may have begun. */
  checkpoint: z.object({}),
  /** By operation and instance: a Run Command that was sent, so that a later invocation can pick up its result. */
  command: z.object({
    commandId: z.string(),
    fence: z.int(),
    at: z.iso.datetime().optional(),
    isLost: z.boolean().optional(),
  }),
  /** By time and id: every Run Command, for the history. */
  sent: z.object({
    at: z.iso.datetime(),
    commandId: z.string(),
    operation: z.string(),
    node: z.string(),
    instanceId: z.string(),
  }),
  /** The last change of state that has been announced. */
  announced: z.object({ sequence: z.int() }),
};
export type RecordKind = keyof typeof RECORDS;
export type RecordOf<K extends RecordKind> = z.infer<(typeof RECORDS)[K]>;

/** The checkpoint that is stored before the first taint, and before a Deployment gets a second pod. */
export const UNTIDY = 'untidy';
