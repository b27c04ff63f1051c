import { difference } from 'es-toolkit';
import type { Permission } from '../core/api/permissions.ts';
import { onlyIf } from '../core/lists.ts';
import type { Partition } from '../core/run/partitions.ts';
import { ENCRYPTION_OPERATIONS, OPERATIONS, type Operation } from '../ssm/operations.ts';
import type { WorkflowStage } from '../statemachine/workflow.ts';

/** The stages that the state machine does not call. */
export const OUTSIDE_WORKFLOW = ['dispatch', 'approve', 'inventory'] as const;

export type Stage = WorkflowStage | (typeof OUTSIDE_WORKFLOW)[number];

interface StageNeeds {
  /** The SSM documents that the stage may send. */
  operations?: Operation[];
  /** The table partitions that the stage may write. The default is the runs and their records. */
  writes?: Partition[];
  /** False if the stage never queries the table, and only gets single items. */
  lists?: boolean;
  /** The stage's other permissions. */
  permissions?: Permission[];
  megabytes?: number;
}

/** The document `witness` reports the status of a node's control-plane components. */
const STACKED_HEALTH: Operation[] = ['etcd-status', 'witness'];
const HEALTH: Operation[] = [...STACKED_HEALTH, 'external-etcd-status'];

/** Needed to merge a manifest's hand edits into the new manifest. */
const MERGING: Operation[] = ['read-manifests', 'probe-image', 'store-merged-manifest'];
/** `repoint` updates a node's hosts file, and `invite` creates a join token. */
const JOINING: Operation[] = ['make-key', 'repoint', 'invite', 'join'];
/** Needed to find out whether resuming an Auto Scaling group's processes could terminate an instance. */
const RESUMING: Permission[] = [
  'readGroups',
  'readRefreshes',
  'readInstances',
  'readTargets',
  'readClassicLoadBalancers',
];
const REPLACING: Permission[] = [
  'kubernetes',
  'readInstances',
  'readGroups',
  'readTemplates',
  'readTargets',
  'updateGroups',
  'launch',
  'encryptVolumes',
  'attachInstances',
  'terminate',
];
/** Lambda gives a function one full vCPU at this size. A large cluster means many megabytes of JSON to parse. */
const ONE_VCPU_MEGABYTES = 1769;

/** Each stage has its own Lambda function and IAM role. */
export const STAGES: Record<Stage, StageNeeds> = {
  dispatch: {
    writes: ['runs', 'journals', 'locks', 'open'],
    operations: ['witness'],
    permissions: [
      'readSettings',
      'listSettings',
      'deleteOpenRuns',
      'deadLetter',
      'publishEvents',
      'execute',
      ...RESUMING,
      'resumeProcesses',
      'readTableKey',
    ],
  },
  approve: { writes: ['approvals', 'journals'], permissions: ['enqueue'] },
  inventory: { writes: [], permissions: ['kubernetes', 'listSettings'], megabytes: ONE_VCPU_MEGABYTES },
  accept: {
    lists: false,
    writes: ['runs', 'journals', 'locks', 'open'],
    permissions: ['readSettings', 'readTableKey'],
  },
  plan: {
    writes: ['runs', 'journals'],
    operations: [
      'find-release',
      'examine',
      'inspect',
      'read-certificates',
      'read-deprecations',
      'etcd-status',
      'external-etcd-status',
      'render',
      'render-objects',
      'read-objects',
      'try-objects',
      'probe-image',
      'probe-kubelet',
      'rehearse',
      'test-forwarding',
      'probe-forwarding',
      'find-files',
    ],
    megabytes: ONE_VCPU_MEGABYTES,
    permissions: [
      'kubernetes',
      'readInstances',
      'readGroups',
      'readTemplates',
      'readTargets',
      'readAgents',
      'readAlarms',
      'readRefreshes',
      'readLifecycleHooks',
      'readLoadBalancers',
      'invokeFunctions',
      'readImages',
      'readTemplateTags',
      'readTableKey',
      'readFlagSecrets',
      'readAmiParameters',
    ],
  },
  // Plans the rollback of a run that had succeeded.
  'rollback-plan': {
    writes: ['runs', 'journals', 'locks'],
    operations: ['witness', 'inspect', 'find-files'],
    permissions: ['kubernetes', 'readInstances', 'readGroups', 'readTemplates', 'readImages', 'readAgents'],
    megabytes: ONE_VCPU_MEGABYTES,
  },
  rehearsal: {
    writes: ['runs', 'journals'],
    operations: [...HEALTH, 'rehearse', 'inspect', 'read-manifests'],
    permissions: ['readTableKey'],
  },
  hooks: { lists: false, permissions: ['callHooks'] },
  doctor: {
    lists: false,
    writes: ['runs', 'journals'],
    permissions: ['kubernetes', 'readInstances', 'readGroups', 'readAgents', 'readSettings'],
  },
  backups: { writes: ['runs', 'locks'], operations: ['carry-backups'] },
  prepull: {
    operations: ['prepull', 'start-pullers', 'remove-pullers', 'snapshot', 'snapshot-external'],
    permissions: ['kubernetes'],
  },
  snapshot: {
    operations: [...HEALTH, 'snapshot', 'snapshot-external', 'upload-snapshot'],
    writes: ['runs', 'journals'],
    permissions: ['readSnapshots', 'writeSnapshots'],
  },
  scaling: {
    operations: ['witness'],
    permissions: [...RESUMING, 'suspendProcesses', 'resumeProcesses', 'updateGroups'],
  },
  balancer: {
    operations: [...HEALTH, 'start-forwarding', 'probe-forwarding', 'stop-forwarding', 'ensure-images'],
    permissions: ['readInstances', 'readTargets', 'changeTargets'],
  },
  // The document `withhold` stops a static pod.
  'manifest-swap': {
    operations: [...HEALTH, ...MERGING, 'ensure-images', 'withhold', 'swap', 'restart-kubelet', 'stop-forwarding'],
  },
  'etcd-upgrade': {
    operations: [
      ...STACKED_HEALTH,
      ...MERGING,
      'move-leader',
      'swap',
      'snapshot-member',
      'recover-member',
      'ensure-images',
      'make-key',
      'share-etcd-ca',
      'issue-etcd-certificates',
      'update-member',
    ],
  },
  // For a control plane that runs as DaemonSets. A stand-in is a temporary static pod.
  'self-hosted': {
    operations: [
      ...HEALTH,
      'ensure-images',
      'renew-credentials',
      'raise-stand-in',
      'patch-daemon-set',
      'dismiss-stand-in',
    ],
    permissions: ['kubernetes', 'readTableKey'],
  },
  'hash-wait': { operations: ['witness'] },
  'mirror-wait': { permissions: ['kubernetes'] },
  // Uploads kubeadm's configuration to the cluster.
  commit: {
    lists: false,
    operations: ['store-patches', 'read-objects', 'commit'],
    permissions: ['kubernetes', 'readTableKey'],
  },
  addons: { lists: false, operations: ['read-objects', 'commit'], permissions: ['kubernetes', 'readTableKey'] },
  drain: { permissions: ['kubernetes'] },
  kubelet: {
    operations: [...HEALTH, 'move-leader', 'store-patches', 'upgrade-kubelet', 'restore-kubelet', 'restart-kubelet'],
    permissions: ['kubernetes', 'readTableKey'],
  },
  // Sets an Auto Scaling group's AMI.
  image: {
    lists: false,
    permissions: ['readGroups', 'readTemplates', 'readImages', 'updateGroups', 'launch', 'changeTemplates'],
  },
  health: { lists: false, permissions: ['kubernetes', 'readInstances', 'readAlarms'] },
  // Replaces a pool's nodes.
  replace: {
    operations: [...JOINING, 'reset', 'read-kubelet-log'],
    permissions: [...REPLACING, 'readAlarms', 'changePoolTargets', 'callHooks'],
    megabytes: ONE_VCPU_MEGABYTES,
  },
  'in-place': {
    operations: ['store-patches', 'upgrade-kubelet', 'restore-kubelet', 'read-kubelet-log'],
    permissions: [
      'kubernetes',
      'readInstances',
      'readTargets',
      'readAlarms',
      'changePoolTargets',
      'readTableKey',
      'callHooks',
    ],
    megabytes: ONE_VCPU_MEGABYTES,
  },
  // Replaces control-plane nodes.
  succession: {
    operations: [
      ...STACKED_HEALTH,
      ...JOINING,
      'find-files',
      'inspect',
      'prepull',
      'move-leader',
      'withhold',
      'remove-member',
    ],
    permissions: [...REPLACING, 'readAgents', 'changeTargets'],
  },
  verify: {
    operations: ['etcd-status', 'external-etcd-status', 'read-certificates'],
    permissions: ['kubernetes', 'readInstances'],
  },
  restore: {
    operations: [
      ...STACKED_HEALTH,
      'inspect',
      'make-key',
      'unpack-snapshot',
      'withhold',
      'restore-etcd',
      'swap',
      'restart-kubelet',
    ],
    permissions: ['readSnapshots', 'kubernetes', 'readInstances', 'readAgents'],
  },
  rollback: { operations: ['witness'], permissions: ['readSettings', 'readInstances'] },
  finish: { operations: ['clean', 'remove-pullers'], permissions: ['callHooks'] },
};

/** The only stages that have any permission in a plan-only deployment, and what even those lack there. */
const PLANNING: Stage[] = ['dispatch', 'inventory', 'accept', 'plan', 'rehearsal', 'doctor', 'rollback', 'finish'];
const FOR_CHANGES: Permission[] = ['resumeProcesses', 'callHooks', 'invokeFunctions'];

const changesNode = (operation: Operation) => ['change', 'backup'].includes(OPERATIONS[operation].mode);

export function operationsOf(stage: Stage, planOnly = false) {
  const { operations } = STAGES[stage];
  if (!operations || (planOnly && !PLANNING.includes(stage))) return [];
  return [...operations, ...ENCRYPTION_OPERATIONS].filter((each) => !planOnly || !changesNode(each));
}

export const partitionsOf = (stage: Stage) => STAGES[stage].writes ?? ['runs'];

export function permissionsOf(stage: Stage, planOnly = false): Permission[] {
  const { permissions = [], lists = true, operations } = STAGES[stage];
  if (planOnly && !PLANNING.includes(stage)) return [];
  return [
    'getItems',
    ...onlyIf<Permission>(partitionsOf(stage).length > 0, 'putItems'),
    ...onlyIf<Permission>(lists, 'listItems'),
    ...(planOnly ? difference(permissions, FOR_CHANGES) : permissions),
    ...onlyIf<Permission>(operations !== undefined, 'runCommand'),
  ];
}

export const STAGE_NAMES = Object.keys(STAGES) as Stage[];

/** The handlers in lambdas/: the stages, the relay to a private cluster, and the check of a role's permissions. */
export const BUNDLE_NAMES = [...STAGE_NAMES, 'relay', 'check-role'] as const;
export type Bundle = (typeof BUNDLE_NAMES)[number];
