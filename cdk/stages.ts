import type { Permission } from '../core/api/permissions.ts';
import type { Partition } from '../core/run/partitions.ts';
import type { Operation } from '../ssm/operations.ts';
import { ENCRYPTING } from '../ssm/operations.ts';
import type { WorkflowStage } from '../statemachine/workflow.ts';

export type Stage = WorkflowStage | 'dispatch' | 'approve';

interface Needs {
  /** The documents that the stage may send. */
  operations?: Operation[];
  /** Where in the table it may write. By default, the runs and their records. */
  writes?: Partition[];
  /** False if it only ever gets single items. */
  lists?: boolean;
  /** What it may do beyond the table. */
  permissions?: Permission[];
  megabytes?: number;
}

const STACKED_GATE: Operation[] = ['etcd-status', 'witness'];
const GATE: Operation[] = [...STACKED_GATE, 'external-etcd-status'];

const MERGING: Operation[] = ['read-manifests', 'probe-image', 'store-merged-manifest'];
const JOINING: Operation[] = ['make-key', 'repoint', 'invite', 'join'];
/** To find out whether resuming a group's processes could terminate an instance. */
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
  'enrol',
  'terminate',
];
/** Lambda's processor grows with its memory, and a large cluster is many megabytes of JSON. */
const ONE_PROCESSOR = 1769;

/** One function and one role each. */
export const STAGES: Record<Stage, Needs> = {
  dispatch: {
    writes: ['runs', 'journals', 'locks', 'open'],
    operations: ['witness'],
    permissions: [
      'readSettings',
      'listSettings',
      'forgetRuns',
      'deadLetter',
      'announce',
      'execute',
      ...RESUMING,
      'resumeProcesses',
      'readTableKey',
    ],
  },
  approve: { writes: ['approvals', 'journals'], permissions: ['enqueue'] },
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
      'find-files',
    ],
    megabytes: ONE_PROCESSOR,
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
    ],
  },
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
    operations: [...GATE, 'snapshot', 'snapshot-external', 'upload-snapshot'],
    writes: ['runs', 'journals'],
    permissions: ['readSnapshots', 'writeSnapshots'],
  },
  scaling: {
    operations: ['witness'],
    permissions: [...RESUMING, 'suspendProcesses', 'resumeProcesses', 'updateGroups'],
  },
  balancer: { operations: GATE, permissions: ['readInstances', 'readTargets', 'changeTargets'] },
  'manifest-swap': { operations: [...GATE, ...MERGING, 'ensure-images', 'withhold', 'swap', 'restart-kubelet'] },
  'etcd-upgrade': {
    operations: [
      ...STACKED_GATE,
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
  'self-hosted': {
    operations: [
      ...GATE,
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
  commit: {
    lists: false,
    operations: ['store-patches', 'read-objects', 'commit'],
    permissions: ['kubernetes', 'readTableKey'],
  },
  addons: { lists: false, operations: ['read-objects', 'commit'], permissions: ['kubernetes', 'readTableKey'] },
  drain: { permissions: ['kubernetes'] },
  kubelet: {
    operations: [...GATE, 'move-leader', 'store-patches', 'upgrade-kubelet', 'restore-kubelet', 'restart-kubelet'],
    permissions: ['kubernetes', 'readTableKey'],
  },
  image: {
    lists: false,
    permissions: ['readGroups', 'readTemplates', 'readImages', 'updateGroups', 'launch', 'changeTemplates'],
  },
  health: { lists: false, permissions: ['kubernetes', 'readInstances', 'readAlarms'] },
  replace: {
    operations: [...JOINING, 'reset', 'read-kubelet-log'],
    permissions: [...REPLACING, 'readAlarms', 'changePoolTargets'],
    megabytes: ONE_PROCESSOR,
  },
  'in-place': {
    operations: ['store-patches', 'upgrade-kubelet', 'restore-kubelet', 'read-kubelet-log'],
    permissions: ['kubernetes', 'readInstances', 'readTargets', 'readAlarms', 'changePoolTargets', 'readTableKey'],
    megabytes: ONE_PROCESSOR,
  },
  succession: {
    operations: [
      ...STACKED_GATE,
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
    operations: ['etcd-status', 'external-etcd-status'],
    permissions: ['kubernetes', 'readInstances'],
  },
  restore: {
    operations: [...STACKED_GATE, 'make-key', 'unpack-snapshot', 'withhold', 'restore-etcd', 'swap', 'restart-kubelet'],
    permissions: ['readSnapshots'],
  },
  rollback: { operations: ['witness'], permissions: ['readSettings', 'readInstances'] },
  finish: { operations: ['clean', 'remove-pullers'] },
};

export function operationsOf(stage: Stage) {
  const { operations } = STAGES[stage];
  return operations ? [...operations, ...ENCRYPTING] : [];
}

export const partitionsOf = (stage: Stage) => STAGES[stage].writes ?? ['runs'];

export function permissionsOf(stage: Stage): Permission[] {
  const { permissions = [], lists = true, operations } = STAGES[stage];
  return [
    'getItems',
    'putItems',
    ...(lists ? (['listItems'] as const) : []),
    ...permissions,
    ...(operations ? (['runCommand'] as const) : []),
  ];
}

export const STAGE_NAMES = Object.keys(STAGES) as Stage[];

/** The handlers in lambdas/. The last two are no stages: each private cluster has a relay, and each role a check. */
export const BUNDLE_NAMES = [...STAGE_NAMES, 'relay', 'check-role'] as const;
export type Bundle = (typeof BUNDLE_NAMES)[number];
