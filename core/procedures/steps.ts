import * as z from 'zod';
import type { ClusterSettings } from '../api/cluster-settings.ts';
import { Addon, Component } from '../kubeadm/components.ts';

type Timeout = number | keyof ClusterSettings['timeouts'];

/** A deregistration delay may be an hour, and a lifecycle hook's default is too. */
const LONGEST_AWS_WAIT = 4200;

/** Every kind of step: its name in the console, the stage that does it, and how many seconds it may wait. */
export const STEPS = {
  plan: { title: 'Plan', stage: 'plan', timeout: 900 },
  diagnose: { title: 'Diagnose', stage: 'doctor', timeout: 300 },
  'carry-backups': { title: 'Carry backups over', stage: 'backups', timeout: 300 },
  prepull: { title: 'Prepull images', stage: 'prepull', timeout: 1800 },
  snapshot: { title: 'Snapshot etcd', stage: 'snapshot', timeout: 1800 },
  'issue-certificates': { title: 'Issue etcd certificates', stage: 'etcd-upgrade', timeout: 300 },
  'suspend-scaling': { title: 'Suspend Auto Scaling', stage: 'scaling', timeout: 120 },
  'leave-balancer': { title: 'Leave load balancer', stage: 'balancer', timeout: LONGEST_AWS_WAIT },
  'stop-api-server': { title: 'Stop API server', stage: 'manifest-swap', timeout: 300 },
  'snapshot-member': { title: 'Snapshot lone member', stage: 'etcd-upgrade', timeout: 900 },
  'upgrade-etcd': { title: 'Change etcd', stage: 'etcd-upgrade', timeout: 300 },
  'announce-peer-url': { title: 'Announce peer URL', stage: 'etcd-upgrade', timeout: 300 },
  'recover-member': { title: 'Recover lone member', stage: 'etcd-upgrade', timeout: 900 },
  'swap-manifest': { title: 'Swap manifest', stage: 'manifest-swap', timeout: 300 },
  'wait-for-hash': { title: 'Wait for hash', stage: 'hash-wait', timeout: 'componentSeconds' },
  'refresh-kubelet': { title: 'Restart kubelet', stage: 'manifest-swap', timeout: 300 },
  'rejoin-balancer': { title: 'Rejoin load balancer', stage: 'balancer', timeout: 900 },
  'raise-stand-in': { title: 'Start stand-in', stage: 'self-hosted', timeout: 900 },
  'revive-api-server': { title: 'See that an API server runs', stage: 'self-hosted', timeout: 900 },
  'roll-daemon-set': { title: 'Roll DaemonSet', stage: 'self-hosted', timeout: 'joinSeconds' },
  'dismiss-stand-in': { title: 'End stand-in', stage: 'self-hosted', timeout: 900 },
  'wait-for-mirrors': { title: 'Wait for mirror pods', stage: 'mirror-wait', timeout: 300 },
  commit: { title: 'Commit configuration', stage: 'commit', timeout: 300 },
  'upgrade-addon': { title: 'Upgrade add-on', stage: 'addons', timeout: 'joinSeconds' },
  'restore-objects': { title: 'Restore saved objects', stage: 'commit', timeout: 600 },
  drain: { title: 'Drain', stage: 'drain', timeout: 'drainSeconds' },
  'upgrade-kubelet': { title: 'Change kubelet', stage: 'kubelet', timeout: 'joinSeconds' },
  'restore-kubelet': { title: 'Restore kubelet files', stage: 'kubelet', timeout: 300 },
  uncordon: { title: 'Uncordon', stage: 'drain', timeout: 300 },
  'set-image': { title: 'Set AMI on group', stage: 'image', timeout: 120 },
  'replace-pool': { title: 'Drain and replace', stage: 'replace', timeout: LONGEST_AWS_WAIT },
  'upgrade-pool': { title: 'Drain and upgrade in place', stage: 'in-place', timeout: LONGEST_AWS_WAIT },
  'tidy-up': { title: 'Lift taints', stage: 'drain', timeout: 600 },
  'check-health': { title: 'Check health', stage: 'health', timeout: 2 * LONGEST_AWS_WAIT },
  'launch-member': { title: 'Launch control-plane node', stage: 'succession', timeout: LONGEST_AWS_WAIT },
  'join-member': { title: 'Join control plane', stage: 'succession', timeout: 'joinSeconds' },
  'await-member': { title: 'Wait for new member', stage: 'succession', timeout: 'joinSeconds' },
  'remove-member': { title: 'Remove etcd member', stage: 'succession', timeout: 'joinSeconds' },
  'retire-member': { title: 'Retire control-plane node', stage: 'succession', timeout: LONGEST_AWS_WAIT },
  'discard-member': { title: 'Discard new member', stage: 'succession', timeout: LONGEST_AWS_WAIT },
  'unpack-snapshot': { title: 'Unpack snapshot', stage: 'restore', timeout: 1800 },
  'stop-control-plane': { title: 'Stop control plane', stage: 'restore', timeout: 300 },
  'restore-etcd': { title: 'Start etcd from snapshot', stage: 'restore', timeout: 900 },
  'start-control-plane': { title: 'Start control plane', stage: 'restore', timeout: 900 },
  'restore-scaling': { title: 'Restore Auto Scaling', stage: 'scaling', timeout: 120 },
  verify: { title: 'Verify', stage: 'verify', timeout: 300 },
  finish: { title: 'Finish', stage: 'finish', timeout: 300 },
} as const satisfies Record<string, { title: string; stage: string; timeout: Timeout }>;

export type StepKind = keyof typeof STEPS;
export type StepStage = (typeof STEPS)[StepKind]['stage'];
/** The kinds of step that one stage does. */
export type KindOf<S extends StepStage> = {
  [K in StepKind]: (typeof STEPS)[K]['stage'] extends S ? K : never;
}[StepKind];

export const Step = z.object({
  kind: z.enum(Object.keys(STEPS) as StepKind[]),
  /** Decides the way back when the step fails. */
  phase: z.enum(['prepare', 'control-plane', 'self-hosted', 'cluster', 'replacement', 'node', 'wrap-up', 'restore']),
  node: z.object({ name: z.string(), instanceId: z.string() }).optional(),
  components: z.array(Component).optional(),
  addon: Addon.optional(),
  pool: z.string().optional(),
  /** Of a pool: how many windows of nodes it has, the canary included. */
  waves: z.int().optional(),
  /** Of a check of health: it has to hold for the cluster's `soakSeconds`. */
  soak: z.boolean().optional(),
  /** Of a step that undoes an earlier attempt's work: that attempt, whose backups and records it uses. */
  attempt: z.int().optional(),
  /** Of a pool in a rollback: the nodes that the run has finished go back too. */
  reverts: z.boolean().optional(),
});
export type Step = z.infer<typeof Step>;

export const Direction = z.enum(['forward', 'back']);
export type Direction = z.infer<typeof Direction>;

/** Every run ends with these, whichever way it was going. */
const CLOSING: StepKind[] = ['restore-scaling', 'finish'];

export const titleOf = (kind: StepKind, direction: Direction) =>
  direction === 'back' && !CLOSING.includes(kind) ? `Roll back: ${STEPS[kind].title}` : STEPS[kind].title;

export const subjectOf = ({ node, pool, components, addon }: Step) =>
  [node?.name ?? pool, components?.join(', '), addon].filter(Boolean).join(' ');

export function describeStep(step: Step, direction: Direction) {
  const subject = subjectOf(step);
  return titleOf(step.kind, direction) + (subject && ` (${subject})`);
}

export function timeoutOf(kind: StepKind, { timeouts }: ClusterSettings) {
  const timeout: Timeout = STEPS[kind].timeout;
  return typeof timeout === 'number' ? timeout : timeouts[timeout];
}

/** Whether no node is in hand between one step and the next. */
export function restsBetween(done: Step, next: Step) {
  if (next.phase !== done.phase) return true;
  if (next.phase === 'replacement') return done.kind === 'check-health';
  // A DaemonSet is in hand as a whole.
  if (next.phase === 'self-hosted') return next.components?.[0] !== done.components?.[0];
  return next.node === undefined || next.node.instanceId !== done.node?.instanceId;
}
