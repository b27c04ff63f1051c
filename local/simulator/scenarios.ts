import { HookPoint } from '../../core/api/hooks.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import type { FinalState } from '../../core/api/state-changes.ts';
import { SIMULATED_HOOK } from './hooks.ts';
import { ETCD_TO, FIRST_PATCH, FROM, PATCHED_AMI, replacedControlPlane, type Shape, TO, withPool } from './shape.ts';

export interface Scenario {
  about: string;
  shape: Omit<Shape, 'workers'>;
  request?: Omit<UpgradeRequest, 'cluster'>;
  /** The operator action that is sent once the run has parked, or has succeeded. */
  action?: 'commit' | 'rollback' | 'resume';
  endsAs: FinalState;
}

const EXTERNAL = { version: '3.5.24' };

const IN_PLACE = withPool({ strategy: 'in-place' });

/** A hook at every point, each of which first says to wait. */
export const WITH_HOOKS = {
  settings: {
    hooks: HookPoint.options.map((at) => ({
      name: at,
      at,
      [at === 'before-drain' ? 'document' : 'lambda']: SIMULATED_HOOK,
    })),
  },
  answerHook: (_, earlierCalls) => ({ result: earlierCalls === 0 ? 'wait' : 'continue' }),
} satisfies Partial<Shape>;

// cp1 is the etcd leader, so the nodes are upgraded in the order cp2, cp3, cp1.
export const SCENARIOS = {
  upgrade: {
    about: 'Three control-plane nodes and their workers are upgraded',
    shape: { controlPlanes: 3 },
    endsAs: 'succeeded',
  },
  reconfigure: {
    about: 'The API servers get a new flag, with no new version',
    shape: { controlPlanes: 3 },
    request: { to: undefined, configuration: { apiServer: { extraArgs: { 'audit-log-maxage': '30' } } } },
    endsAs: 'succeeded',
  },
  window: {
    about: 'Workers are replaced half at a time, after a canary',
    shape: { controlPlanes: 1, settings: withPool({ maxSurge: '50%' }) },
    endsAs: 'succeeded',
  },
  'no-surge': {
    about: 'Workers are terminated first, and replank joins what their group launches',
    shape: {
      controlPlanes: 1,
      noUserData: true,
      settings: withPool({ maxSurge: 0, maxUnavailable: 1, join: 'replank' }),
    },
    endsAs: 'succeeded',
  },
  'in-place': {
    about: 'Workers are upgraded in place',
    shape: { controlPlanes: 1, settings: withPool({ strategy: 'in-place' }) },
    endsAs: 'succeeded',
  },
  'replace-control-plane': {
    about: 'Each control-plane node is replaced, and the new node joins before the old node is removed',
    shape: { controlPlanes: 3, settings: replacedControlPlane(1) },
    endsAs: 'succeeded',
  },
  'scale-down-first': {
    about: 'Each control-plane node is replaced, and the old node is removed before the new node joins',
    shape: { controlPlanes: 3, settings: replacedControlPlane(0) },
    endsAs: 'succeeded',
  },
  'failed-join': {
    about: 'The first new control-plane node never becomes a voting etcd member',
    shape: { controlPlanes: 3, joinFails: true, settings: replacedControlPlane(1) },
    endsAs: 'rolled-back',
  },
  single: {
    about: 'One control-plane node, with the API down in the middle',
    shape: { controlPlanes: 1 },
    endsAs: 'succeeded',
  },
  rollback: {
    about: 'The new API server exits at start on the second node',
    shape: { controlPlanes: 3, broken: [`cp3/kube-apiserver:${TO}`] },
    endsAs: 'rolled-back',
  },
  'broken-etcd': {
    about: 'The new etcd exits at start on the second node',
    shape: { controlPlanes: 3, broken: [`cp3/etcd:${ETCD_TO}`] },
    endsAs: 'rolled-back',
  },
  'etcd-stays': {
    about: 'The last API server fails after every etcd member has moved to a new minor',
    shape: { controlPlanes: 3, etcd: '3.4.23-0', broken: [`cp1/kube-apiserver:${TO}`] },
    endsAs: 'rolled-back',
  },
  'lone-etcd': {
    about: "The only etcd member's new version corrupts its data, and no write is lost",
    shape: { controlPlanes: 1, broken: [`cp1/etcd:${ETCD_TO}`], corruptsData: true },
    endsAs: 'rolled-back',
  },
  'broken-scheduler': {
    about: 'The last scheduler fails, after every API server has served on the new minor',
    shape: { controlPlanes: 3, broken: [`cp1/kube-scheduler:${TO}`] },
    endsAs: 'parked',
  },
  'broken-kubelet': {
    about: "A control-plane node's new kubelet does not start",
    shape: { controlPlanes: 3, broken: [`cp2/kubelet:${TO}`] },
    endsAs: 'parked',
  },
  'wrong-ami': {
    about: 'The replacement joins with the old kubelet',
    shape: { controlPlanes: 3, wrongAmi: true },
    endsAs: 'parked',
  },
  'blocked-drain': {
    about: "A PodDisruptionBudget allows no eviction, and the request overrides the plan's blocker",
    shape: { controlPlanes: 3, strictBudget: true },
    request: { override: ['budget-allows-no-eviction:default/web'] },
    endsAs: 'parked',
  },
  'several-minors': {
    about: 'The control plane is upgraded through three minors, and each worker is replaced once',
    shape: { controlPlanes: 1, from: 'v1.31.4' },
    endsAs: 'succeeded',
  },
  'several-minors-rollback': {
    about: 'The API server of the second hop exits at start, and the first hop stays',
    shape: { controlPlanes: 1, from: 'v1.32.3', broken: [`cp1/kube-apiserver:${TO}`] },
    endsAs: 'parked',
  },
  'roll-on-the-way': {
    about: 'The workers would fall four minors behind, so they are also replaced between hops',
    shape: { controlPlanes: 1, workersAt: 'v1.31.4' },
    request: { to: 'v1.35.0' },
    endsAs: 'succeeded',
  },
  'roll-on-the-way-rollback': {
    about: 'The last API server exits at start, after the workers were replaced between hops',
    shape: { controlPlanes: 1, workersAt: 'v1.31.4', broken: ['cp1/kube-apiserver:v1.35.0'] },
    request: { to: 'v1.35.0' },
    endsAs: 'parked',
  },
  'etcd-patch-hop': {
    about: "etcd is upgraded to the patch release that 3.6 requires, and then to kubeadm's default tag",
    shape: { controlPlanes: 3, unpinned: true },
    endsAs: 'succeeded',
  },
  'etcd-patch-hop-rollback': {
    about: 'etcd 3.6 exits at start on the second node, and the patch release stays',
    shape: { controlPlanes: 3, unpinned: true, broken: ['cp3/etcd:3.6.5-0'] },
    endsAs: 'parked',
  },
  reversible: {
    about: 'The new minor emulates the old for a soak, and is then committed',
    shape: { controlPlanes: 3 },
    request: { reversible: true },
    action: 'commit',
    endsAs: 'succeeded',
  },
  'reversible-rollback': {
    about: 'The new minor emulates the old for a soak, and is then rolled back',
    shape: { controlPlanes: 3 },
    request: { reversible: true },
    action: 'rollback',
    endsAs: 'rolled-back',
  },
  'only-control-plane': {
    about: 'The control plane is upgraded with its kubelets and the add-ons, and the workers are left for later',
    shape: { controlPlanes: 3 },
    request: { only: 'control-plane' },
    endsAs: 'succeeded',
  },
  'only-pool': {
    about: 'A pool catches up with the control plane, and stops after its canary until it is resumed',
    shape: { controlPlanes: 1, from: TO, workersAt: FROM },
    request: { only: 'pool=workers', stopAfter: 'canary' },
    action: 'resume',
    endsAs: 'succeeded',
  },
  hooks: {
    about: 'A hook at every point makes the run wait once',
    shape: { controlPlanes: 1, ...WITH_HOOKS },
    endsAs: 'succeeded',
  },
  backup: {
    about: 'A snapshot of etcd is taken and uploaded',
    shape: { controlPlanes: 3 },
    request: { to: undefined, kind: 'backup' },
    endsAs: 'backed-up',
  },
  'renew-certificates': {
    about: 'Each control-plane node restarts with new certificates',
    shape: { controlPlanes: 3 },
    request: { to: undefined, kind: 'renew-certificates' },
    endsAs: 'succeeded',
  },
  roll: {
    about: 'Workers are replaced from a patched AMI, at the version that they have',
    shape: { controlPlanes: 1 },
    request: { to: undefined, kind: 'roll', only: 'pool=workers', pools: { workers: { ami: PATCHED_AMI } } },
    endsAs: 'succeeded',
  },
  'kubelet-setting': {
    about: 'Every kubelet gets a new setting, a canary first',
    shape: { controlPlanes: 1, settings: IN_PLACE },
    request: { to: undefined, configuration: { kubelet: { maxPods: 150 } } },
    endsAs: 'succeeded',
  },
  'kubelet-setting-rollback': {
    about: 'The first kubelet does not start with a new setting, and the ConfigMap goes back too',
    shape: { controlPlanes: 3, settings: IN_PLACE },
    request: { to: undefined, configuration: { kubelet: { maxPods: -1 } } },
    endsAs: 'rolled-back',
  },
  'rollback-after-success': {
    about: 'A patch upgrade succeeds, and is then rolled back',
    shape: { controlPlanes: 3, from: FIRST_PATCH, etcd: ETCD_TO },
    action: 'rollback',
    endsAs: 'rolled-back',
  },
  'external-etcd': {
    about: 'etcd runs elsewhere, and is left alone',
    shape: { controlPlanes: 3, externalEtcd: EXTERNAL },
    endsAs: 'succeeded',
  },
  'external-etcd-rollback': {
    about: 'etcd runs elsewhere, and the new API server exits at start on the second node',
    shape: { controlPlanes: 3, externalEtcd: EXTERNAL, broken: [`cp2/kube-apiserver:${TO}`] },
    endsAs: 'rolled-back',
  },
  'plain-etcd': {
    about: 'Three etcd members move from plain HTTP to TLS, and keep their quorum',
    shape: { controlPlanes: 3, plainEtcd: true },
    endsAs: 'succeeded',
  },
  'plain-etcd-rollback': {
    about: 'The second API server exits at start, and the members go back to plain HTTP',
    shape: { controlPlanes: 3, plainEtcd: true, broken: [`cp3/kube-apiserver:${TO}`] },
    endsAs: 'rolled-back',
  },
  'plain-etcd-single': {
    about: 'The only etcd member moves from plain HTTP to TLS',
    shape: { controlPlanes: 1, plainEtcd: true },
    endsAs: 'succeeded',
  },
  'plain-etcd-single-rollback': {
    about: 'The only API server exits at start, and etcd goes back to plain HTTP with it',
    shape: { controlPlanes: 1, plainEtcd: true, broken: [`cp1/kube-apiserver:${TO}`] },
    endsAs: 'rolled-back',
  },
  'self-hosted': {
    about: 'The components are DaemonSets on three nodes',
    shape: { controlPlanes: 3, selfHosted: true },
    endsAs: 'succeeded',
  },
  'self-hosted-rollback': {
    about: "The new pod of the API server's DaemonSet exits at start on the second node",
    shape: { controlPlanes: 3, selfHosted: true, broken: [`cp2/kube-apiserver:${TO}`] },
    endsAs: 'rolled-back',
  },
  'self-hosted-single': {
    about: 'Each DaemonSet on the only node is updated while a temporary static pod serves',
    shape: { controlPlanes: 1, selfHosted: true },
    endsAs: 'succeeded',
  },
  'self-hosted-single-rollback': {
    about: "The only API server's new pod exits at start, and the temporary static pod takes over",
    shape: { controlPlanes: 1, selfHosted: true, broken: [`cp1/kube-apiserver:${TO}`] },
    endsAs: 'rolled-back',
  },
  'private-registry': {
    about: "Only the kubelets have the registry's credentials, so they pull the images",
    shape: { controlPlanes: 1, privateRegistry: true, spareReplicas: 2, settings: withPool({ strategy: 'in-place' }) },
    endsAs: 'succeeded',
  },
  'missing-image': {
    about: 'A private registry lacks the new scheduler, which only a kubelet finds out',
    shape: { controlPlanes: 1, privateRegistry: true, unpullable: [`kube-scheduler:${TO}`] },
    endsAs: 'blocked',
  },
} satisfies Record<string, Scenario>;
