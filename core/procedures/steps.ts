import * as z from 'zod';
import type { ClusterSettings } from '../api/cluster-settings.ts';
import { MAX_WAIT_SECONDS } from '../api/cluster-settings.ts';
import { HookPoint } from '../api/hooks.ts';
import { Addon, Component } from '../kubeadm/components.ts';

/** Seconds, or the name of the cluster's setting that gives them. */
type Timeout = number | keyof ClusterSettings['timeouts'];

/** There are too many steps to tell apart by colour, so the report draws each as one of these. */
export const CATEGORIES = {
  prepare: 'Plan and back up',
  service: 'Leave or rejoin service',
  etcd: 'etcd',
  components: 'Control-plane components',
  objects: 'Configuration and add-ons',
  launch: 'Launch',
  drain: 'Drain',
  kubelet: 'Kubelet',
  retire: 'Retire',
  check: 'Check health',
};
export type Category = keyof typeof CATEGORIES;

/**
 * @param title The state's name in the Step Functions console.
 * @param stage The Lambda function that does the step.
 * @param timeout How long the step may wait without progress.
 * @param typicalSeconds A guess for EC2 behind a Network Load Balancer, for a cluster that has no earlier run to go by.
 * @param traits `rollback`: a rollback may use the step. `interruptible`: an abort need not wait for the step to end.
 */
const step = <const Stage extends string>(
  title: string,
  stage: Stage,
  category: Category,
  timeout: Timeout,
  typicalSeconds: number,
  ...traits: ('rollback' | 'interruptible')[]
) => ({ title, stage, category, timeout, typicalSeconds, traits });

/** A deregistration delay may last an hour, and so does a lifecycle hook by default. */
const AWS_WAIT = 4200;

/** Every kind of step. The keys are stored with runs, so they never change. */
export const STEPS = {
  plan: step('Plan', 'plan', 'prepare', 900, 5),
  'plan-rollback': step('Check and plan', 'rollback-plan', 'prepare', 300, 5, 'rollback'),
  rehearse: step('Rehearse', 'rehearsal', 'prepare', 2100, 20, 'interruptible'),
  'rehearse-rollback': step('Rehearse the old version', 'rehearsal', 'prepare', 2100, 20, 'rollback'),
  'call-hooks': step('Call hooks', 'hooks', 'check', AWS_WAIT, 5, 'rollback', 'interruptible'),
  diagnose: step('Diagnose', 'doctor', 'prepare', 300, 5),
  'find-control-plane': step('Find control plane', 'plan', 'prepare', 300, 5),
  'carry-backups': step('Copy backups', 'backups', 'prepare', 300, 5),
  prepull: step('Prepull images', 'prepull', 'prepare', 1800, 60),
  snapshot: step('Snapshot etcd', 'snapshot', 'prepare', 1800, 20),
  'issue-certificates': step('Issue etcd certificates', 'etcd-upgrade', 'prepare', 300, 5),
  'suspend-scaling': step('Suspend Auto Scaling', 'scaling', 'prepare', 120, 5, 'rollback'),
  'leave-balancer': step('Redirect API traffic', 'balancer', 'service', AWS_WAIT, 300, 'rollback'),
  'stop-api-server': step('Stop API server', 'manifest-swap', 'components', 300, 15, 'rollback'),
  'snapshot-member': step('Snapshot single etcd member', 'etcd-upgrade', 'etcd', 900, 10),
  'upgrade-etcd': step('Change etcd', 'etcd-upgrade', 'etcd', 300, 10, 'rollback'),
  'announce-peer-url': step('Update etcd peer URL', 'etcd-upgrade', 'etcd', 300, 5, 'rollback'),
  'recover-member': step('Recover single etcd member', 'etcd-upgrade', 'etcd', 900, 5, 'rollback'),
  'swap-manifest': step('Swap manifest', 'manifest-swap', 'components', 300, 5, 'rollback'),
  'wait-for-hash': step('Wait for hash', 'hash-wait', 'components', 'componentSeconds', 10, 'rollback'),
  'refresh-kubelet': step('Restart kubelet', 'manifest-swap', 'kubelet', 300, 5, 'rollback'),
  'rejoin-balancer': step('Restore API traffic', 'balancer', 'service', 900, 120, 'rollback'),
  'raise-stand-in': step('Start temporary static pod', 'self-hosted', 'components', 900, 20, 'rollback'),
  'revive-api-server': step('Ensure an API server runs', 'self-hosted', 'components', 900, 5, 'rollback'),
  'roll-daemon-set': step('Roll DaemonSet', 'self-hosted', 'components', 'joinSeconds', 30, 'rollback'),
  'dismiss-stand-in': step('Stop temporary static pod', 'self-hosted', 'components', 900, 30, 'rollback'),
  'wait-for-mirrors': step('Wait for mirror pods', 'mirror-wait', 'check', 300, 5),
  commit: step('Upload configuration', 'commit', 'objects', 300, 5),
  'upgrade-addon': step('Upgrade add-on', 'addons', 'objects', 'joinSeconds', 60),
  'restore-objects': step('Restore saved objects', 'commit', 'objects', 600, 5, 'rollback'),
  drain: step('Drain', 'drain', 'drain', 'drainSeconds', 60, 'rollback', 'interruptible'),
  'upgrade-kubelet': step('Change kubelet', 'kubelet', 'kubelet', 'joinSeconds', 30, 'rollback'),
  'restore-kubelet': step('Restore kubelet files', 'kubelet', 'kubelet', 300, 5, 'rollback'),
  uncordon: step('Uncordon', 'drain', 'service', 300, 5, 'rollback'),
  'set-image': step('Set AMI on group', 'image', 'objects', 120, 5, 'rollback'),
  'replace-pool': step('Drain and replace', 'replace', 'launch', AWS_WAIT, 300, 'rollback', 'interruptible'),
  'upgrade-pool': step('Drain and upgrade in place', 'in-place', 'kubelet', AWS_WAIT, 120, 'rollback', 'interruptible'),
  'tidy-up': step('Remove taints', 'drain', 'service', 600, 5, 'rollback'),
  'check-health': step('Check health', 'health', 'check', 2 * AWS_WAIT, 5, 'interruptible'),
  'launch-member': step('Launch control-plane node', 'succession', 'launch', AWS_WAIT, 120, 'interruptible'),
  'join-member': step('Join control plane', 'succession', 'launch', 'joinSeconds', 90),
  'await-member': step('Wait for new control-plane node', 'succession', 'launch', 'joinSeconds', 180),
  'remove-member': step('Remove etcd member', 'succession', 'etcd', 'joinSeconds', 30, 'rollback'),
  'retire-member': step('Retire control-plane node', 'succession', 'retire', AWS_WAIT, 60, 'rollback'),
  'discard-member': step('Discard new control-plane node', 'succession', 'retire', AWS_WAIT, 5, 'rollback'),
  'unpack-snapshot': step('Unpack snapshot', 'restore', 'etcd', 1800, 5),
  'stop-control-plane': step('Stop control plane', 'restore', 'components', 300, 5),
  'restore-etcd': step('Start etcd from snapshot', 'restore', 'etcd', 900, 5),
  'start-control-plane': step('Start control plane', 'restore', 'components', 900, 5),
  'reconcile-nodes': step('Reconcile Nodes', 'restore', 'kubelet', 900, 30),
  'restore-scaling': step('Restore Auto Scaling', 'scaling', 'prepare', 120, 5, 'rollback'),
  verify: step('Verify', 'verify', 'check', 300, 5),
  finish: step('Finish', 'finish', 'check', AWS_WAIT, 5, 'rollback'),
};

export type StepKind = keyof typeof STEPS;
export type StepStage = (typeof STEPS)[StepKind]['stage'];
/** The kinds of step that one stage does. */
export type KindOf<S extends StepStage> = {
  [K in StepKind]: (typeof STEPS)[K]['stage'] extends S ? K : never;
}[StepKind];

export const STEP_KINDS = Object.keys(STEPS) as StepKind[];

export const Phase = z.enum([
  'prepare',
  'control-plane',
  'self-hosted',
  'cluster',
  'replacement',
  'node',
  'hooks',
  'wrap-up',
  'restore',
]);
export type Phase = z.infer<typeof Phase>;

export const Step = z.object({
  kind: z.enum(STEP_KINDS),
  /** The part of its procedure that the step belongs to. That decides where a run may pause, and how it rolls back. */
  phase: Phase,
  node: z.object({ name: z.string(), instanceId: z.string() }).optional(),
  components: z.array(Component).optional(),
  addon: Addon.optional(),
  pool: z.string().optional(),
  /** For a step that calls hooks: the point at which those hooks are set. */
  hook: HookPoint.optional(),
  /** For a pool's step: how many batches of nodes the pool takes, with the canary as the first. */
  waves: z.int().optional(),
  /** For a health check: the cluster has to stay healthy for its `soakSeconds`. */
  soak: z.boolean().optional(),
  /** For a step that undoes an earlier attempt's work: the attempt whose backups and records the step uses. */
  attempt: z.int().optional(),
  /** For a pool's step in a rollback: the nodes that were already upgraded are downgraded too. */
  reverts: z.boolean().optional(),
});
export type Step = z.infer<typeof Step>;

export const PLAN: Step = { kind: 'plan', phase: 'prepare' };
export const RESTORE_SCALING: Step = { kind: 'restore-scaling', phase: 'wrap-up' };
export const FINISH: Step = { kind: 'finish', phase: 'wrap-up' };

export const stepOn = (
  { name, instanceId }: NonNullable<Step['node']>,
  phase: Phase,
  kind: StepKind,
  components?: Component[],
): Step => ({ kind, phase, node: { name, instanceId }, components });

export const Direction = z.enum(['forward', 'back']);
export type Direction = z.infer<typeof Direction>;

/** A run ends with the same two steps whether it went forwards or rolled back. */
const CLOSING: StepKind[] = ['restore-scaling', 'finish'];

export const titleOf = (kind: StepKind, direction: Direction) =>
  direction === 'back' && !CLOSING.includes(kind) ? `Roll back: ${STEPS[kind].title}` : STEPS[kind].title;

export const subjectOf = ({ node, pool, components, addon, hook }: Step) =>
  [hook, node?.name ?? pool, components?.join(', '), addon].filter(Boolean).join(' ');

export function describeStep(step: Step, direction: Direction) {
  const subject = subjectOf(step);
  return titleOf(step.kind, direction) + (subject && ` (${subject})`);
}

export function timeoutOf(kind: StepKind, { timeouts }: ClusterSettings) {
  const { timeout } = STEPS[kind];
  return typeof timeout === 'number' ? timeout : Math.min(timeouts[timeout], MAX_WAIT_SECONDS);
}
