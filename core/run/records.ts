import * as z from 'zod';
import { Diagnosis } from '../api/diagnosis.ts';
import { Finding } from '../api/findings.ts';
import { HookPoint } from '../api/hooks.ts';
import { OperatorAction } from '../api/operator-actions.ts';
import { RehearsalSummary } from '../api/plan.ts';
import { Addon, Component, componentsIn, entryOf, PerComponent } from '../kubeadm/components.ts';
import { Direction, Step } from '../procedures/steps.ts';
import { StepFailed } from './errors.ts';
import { ReportedHostFacts } from './host-facts.ts';
import { PoolRollout } from './pool-rollout.ts';
import { StateInterval } from './state-intervals.ts';

const Manifest = z.object({ image: z.string(), digest: z.string(), emulates: z.string().optional() });

const Encrypted = z.object({ encrypted: z.string() });

const Targets = z.array(
  z.object({
    group: z.string(),
    id: z.string(),
    port: z.int().optional(),
    /** Required to register an IP address outside the target group's VPC. */
    zone: z.literal('all').optional(),
  }),
);

const ControlPlane = z.object({
  /**
   * `after` is absent if nothing changes, and equals `before` if only certificates change. `placed` means that an
   * earlier attempt has already swapped `after` in.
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
      /** The image that unpacks a snapshot, if the etcd image from before the run cannot. */
      restoreImage: z.string().optional(),
      /** Set during a TLS migration: the new client URL, the new (`forward`) and the old (`back`) peer URL. */
      securing: z.object({ url: z.string(), forward: z.string(), back: z.string() }).optional(),
    })
    .optional(),
  /** Every component but etcd runs as a DaemonSet. */
  selfHosted: z.boolean().optional(),
  criSocket: z.string().optional(),
  /** The API server's certificate must be reissued with other names. */
  reissue: z.boolean().optional(),
  /** The node's load balancer targets. Empty for a sole API server, which is never deregistered. */
  targets: Targets,
  /** The IPv4 address and the port that the node's API server advertises. */
  endpoint: z.string().optional(),
  /** The plan has seen the node forward a connection for its API server to another node. */
  canForward: z.boolean().optional(),
  /** The node's kubelet changes in no way that restarts static pods, so the node stays in service for that. */
  keepsStaticPods: z.boolean().optional(),
  /** A kubeadm configuration that lists just the images that this cluster will use. */
  imagesConfig: z.string(),
});

const NodeRecord = z.object({
  name: z.string(),
  uid: z.string(),
  instanceId: z.string(),
  createdAt: z.string(),
  kubelet: z.string(),
  /** Set for a worker. */
  pool: z.string().optional(),
  /** Set for a control-plane node. */
  addresses: z.array(z.string()).optional(),
  publicKey: z.string().optional(),
  controlPlane: ControlPlane.optional(),
  /** The patches that keep the node's hand edits, as the SSM parameter PATCH_FILES, encrypted. */
  patchFiles: z.string().optional(),
  /** The digest of the kubelet's config.yaml as the plan saw it. The node refuses to overwrite any other content. */
  kubeletConfigDigest: z.string().optional(),
  /** The Node's cri-socket annotation, if it had one. */
  criSocket: z.string().optional(),
  /** replank has cordoned the node, in this run or an earlier run, and has not yet uncordoned it. */
  cordoned: z.boolean().optional(),
  /** Set before the node's API traffic is sent elsewhere, and cleared once the node is healthy and takes it again. */
  outOfService: z.boolean().optional(),
  /** Set before a node that is out of service is told to forward. It is `proven` once another node has seen that work. */
  forwarding: z.enum(['started', 'proven']).optional(),
  /** Why forwarding failed during the run. From then on the node is deregistered. */
  forwardingFailure: z.string().optional(),
  /** The components that may have a temporary static pod: added before the pod starts, and removed once it has gone. */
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

export function etcdMemberOf({ name, controlPlane }: ControlPlaneNode) {
  if (!controlPlane.etcd) throw new StepFailed(`${name} has no etcd member, since etcd is external.`);
  return controlPlane.etcd;
}

/** Every client URL at which the node's etcd member may answer. */
export const etcdUrlsOf = ({ controlPlane: { etcd } }: ControlPlaneNode) =>
  [etcd?.url ?? [], etcd?.securing?.url ?? []].flat();

/** A manifest swap. The record is written before the manifest moves, so it also covers a stopped static pod. */
const Swap = z.object({
  instanceId: z.string(),
  component: Component,
  /** The backup's path, for an operator who has to restore the manifest by hand. */
  backup: z.string(),
  hashBefore: z.string(),
  /** Set once the node has reported the new pod healthy. */
  hashAfter: z.string().optional(),
  /** The etcd member cannot be rolled back: the cluster version has risen, or its restart would lose quorum. */
  stays: z.boolean().optional(),
  /** Set if the manifest was edited after the swap: its digest, and the old manifest with that edit merged in. */
  edited: z.object({ digest: z.string(), merged: Manifest }).optional(),
  /** The segment that restored the API without this controller, whose manifest was removed or could not be merged. */
  leftAloneIn: z.int().optional(),
  /** Set once the rolled-back component has been verified. */
  undone: z.boolean().optional(),
});
export type Swap = z.infer<typeof Swap>;
export const swapKey = (instanceId: string, component: Component) => `${instanceId}#${component}`;

const Cluster = z.object({
  /** The instance ids of the control-plane nodes. */
  controlPlane: z.array(z.string()),
  certificatesDir: z.string(),
  /** Where an external etcd serves HTTP, if kubeadm's configuration says. */
  etcdHttpUrls: z.array(z.string()).default([]),
  /** The digest of the ClusterConfiguration that the manifests were rendered from. */
  configDigest: z.string(),
  /** The target image of each add-on. An add-on that the cluster does not have is absent. */
  addons: z.partialRecord(Addon, z.string()),
  /** The Services behind fail-closed webhooks that had a ready pod, each as namespace/name. */
  webhookBackends: z.array(z.string()),
  /** By replaced pool: its Auto Scaling group, and the AMI or launch template version that the group should get. */
  sources: z.record(
    z.string(),
    z.object({
      group: z.string(),
      ami: z.string().optional(),
      version: z.string().optional(),
      /** Nodes with another AMI are replaced, even if they run the target version. */
      replacesOthers: z.boolean().optional(),
      /** A node's kubelet may be any patch of the target's minor. */
      decidesPatch: z.boolean().optional(),
    }),
  ),
  /** What a node needs to join: the endpoint, whether /etc/hosts resolves it, and a control-plane node's files. */
  joining: z.object({ endpoint: z.string(), viaHostsFile: z.boolean(), bindPort: z.int(), files: z.array(z.string()) }),
  /** The images to pull in advance on control-plane nodes and on workers. */
  pulls: z.object({ controlPlane: z.array(z.string()), workers: z.array(z.string()) }),
  /** By Auto Scaling group: the processes to suspend during the run. */
  hazards: z.record(z.string(), z.array(z.string())),
  controlPlaneGroups: z.array(z.string()).default([]),
  /** For a backup: why `replank restore` cannot use its snapshot, if it cannot. */
  unrestorableBecause: z.string().optional(),
});

/** The records that a run stores, by kind. "By ..." names a record's key. A kind with one record has the empty key. */
export const RECORDS = {
  /** The plan's JSON, gzipped and in base64, so that the largest cluster's plan fits in one item. */
  plan: z.object({ gzip: z.string(), at: z.iso.datetime() }),
  /** By time: a superseded plan, kept because the later plan no longer shows the work done in between. */
  'earlier-plan': z.object({ gzip: z.string(), at: z.iso.datetime().optional() }),
  diagnosis: Diagnosis,
  /** What the latest plan wants rehearsed. */
  rehearsal: Encrypted,
  /** By step, instance id and start: a node's report, gzipped. */
  'rehearsal-report': Encrypted,
  /** By segment: what the rehearsal of a rollback has found. */
  rehearsed: z.object({
    findings: z.array(Finding),
    unchecked: z.array(z.string()),
    accountsForEveryKey: z.boolean(),
    summary: RehearsalSummary,
  }),
  /** By step and instance id: a node's host facts, so that a plan of many nodes can continue where it stopped. */
  examination: z.object({
    instanceId: z.string(),
    result: z.union([Encrypted, ReportedHostFacts, z.object({ failure: z.string() })]),
  }),
  cluster: Cluster,
  /** The nodes on which the plan made a staging folder. */
  staging: z.object({ hosts: z.array(z.object({ name: z.string(), instanceId: z.string() })) }),
  /** The latest operator action that was accepted. */
  order: OperatorAction,
  /** By segment: why the run began that segment. */
  turn: z.object({
    why: z.string(),
    failed: z.boolean(),
    /** Set on a segment that restores the API: the instance ids of the nodes on which an earlier try failed. */
    recoversWithout: z.array(z.string()).optional(),
  }),
  /** By segment and index. A finished step has `seconds`. */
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
  /** By object group: the objects as the kubeadm versions `from` and `to` generate them. */
  generated: Encrypted.extend({ from: z.string(), to: z.string() }),
  /** By attempt and object group: each changed object, before and after. */
  written: Encrypted,
  /** By attempt, object group and segment: the written changes have been undone, except for what the note names. */
  reverted: z.object({ note: z.string().optional() }),
  /** By component: a JSON patch that restores its DaemonSet's original update strategy. */
  strategy: z.object({ patch: z.string() }),
  /** By digest: the pod template of a self-hosted component, in JSON, encrypted. */
  template: z.object({ json: z.string() }),
  /** The node through which the image-pulling DaemonSets were created, and whether they have been removed. */
  pullers: z.object({ name: z.string(), instanceId: z.string(), removed: z.boolean().optional() }),
  /** The first etcd snapshot has the empty key, and each later snapshot has its attempt's id. */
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
  /** By Auto Scaling group: the processes that this run suspended, which were running before. */
  suspension: z.object({
    group: z.string(),
    processes: z.array(z.string()),
    resumed: z.boolean().optional(),
    resumedAt: z.string().optional(),
    /** Why the processes could not safely be resumed at the last try. */
    keptBecause: z.string().optional(),
  }),
  /** By Auto Scaling group: its maximum size, raised for replacements. `last` is the maximum just before `to`. */
  headroom: z.object({
    group: z.string(),
    from: z.int(),
    last: z.int(),
    to: z.int(),
    restored: z.boolean().optional(),
  }),
  /**
   * By attempt and pool: the group's original launch template version, how the group named it (a number, `$Latest` or
   * `$Default`), and the version that replank created with the new AMI.
   */
  image: z.object({
    templateId: z.string(),
    version: z.string(),
    selector: z.string(),
    created: z.string().optional(),
  }),
  /** By instance id: the target groups in which a worker was registered before its drain. */
  targets: z.object({ targets: Targets }),
  /** By step: the instances whose /etc/hosts no longer resolves the API endpoint to the node being removed. */
  'hosts-files': z.object({ instanceIds: z.array(z.string()) }),
  /** By pool: the pool's rollout. */
  window: PoolRollout,
  /**
   * By version and pool, where a kubelet's version does not show whether the run has changed its node: the ids of the
   * instances that are `due`, and of those that the run has `changed`. A rollback leaves the `spared` instances alone.
   */
  'pool-nodes': z.object({
    pool: z.string(),
    due: z.array(z.string()),
    changed: z.array(z.string()),
    spared: z.array(z.string()).optional(),
  }),
  /** By hook and subject: the hook's latest call. `result` is absent until the hook has answered continue or fail. */
  hook: z.object({
    hook: z.string(),
    at: HookPoint,
    node: z.object({ name: z.string(), instanceId: z.string() }).optional(),
    idempotencyKey: z.string(),
    /** The segment that made the call, and when the hook's timeout began. */
    leg: z.int(),
    since: z.iso.datetime(),
    calledAt: z.iso.datetime().optional(),
    /** For an SSM document: the command whose answer is awaited. */
    commandId: z.string().optional(),
    result: z.enum(['continue', 'fail']).optional(),
    message: z.string().optional(),
  }),
  /** By attempt: how far a restore has got with the workers' kubelets, in the order of their instance ids. */
  'kubelet-restarts': z.object({
    after: z.string(),
    since: z.iso.datetime(),
    restarted: z.int(),
    failed: z.array(z.string()),
    /** Most kubelets of a batch did not come back, so no further one is restarted. */
    hasStopped: z.boolean().optional(),
  }),
  /** By pool and rollout revision: the state intervals that ended with that revision. */
  spells: z.object({ spells: z.array(StateInterval) }),
  /** By namespace and name: a one-replica Deployment that a drain has scaled to two, in order to evict this pod. */
  surge: z.object({
    namespace: z.string(),
    name: z.string(),
    node: z.string(),
    podUid: z.string(),
    restored: z.boolean().optional(),
  }),
  /** By the pod's UID: a pod that a drain has evicted. */
  eviction: z.object({ at: z.iso.datetime(), namespace: z.string(), name: z.string(), node: z.string() }),
  /** By attempt and name: a step has passed this point, so the work after it may have begun. */
  checkpoint: z.object({}),
  /** By operation and instance: a Run Command that was sent, so that a later invocation can pick up its result. */
  command: z.object({
    commandId: z.string(),
    fence: z.int(),
    at: z.iso.datetime().optional(),
    isLost: z.boolean().optional(),
    /** An earlier command for the same operation was lost. */
    isRepeat: z.boolean().optional(),
  }),
  /** By time and id: every Run Command, for the history. */
  sent: z.object({
    at: z.iso.datetime(),
    commandId: z.string(),
    operation: z.string(),
    node: z.string(),
    instanceId: z.string(),
  }),
  /** The last change of state that has been published. */
  announced: z.object({ sequence: z.int() }),
};
export const poolNodesKey = (version: string, pool: string) => `${version}#${pool}`;

export type RecordKind = keyof typeof RECORDS;
export type RecordOf<K extends RecordKind> = z.infer<(typeof RECORDS)[K]>;

/** The checkpoint for "needs cleanup", stored before the first taint and before a Deployment is scaled up. */
export const NEEDS_CLEANUP = 'untidy';
