import * as z from 'zod';
import { MAX_WAIT_SECONDS } from '../api/cluster-settings.ts';
import { secondsSince } from '../duration.ts';

const Replacement = z.object({
  /** EC2's client token, which makes the launch idempotent. The token is stored before it is used. */
  token: z.string(),
  /** How many replacement instances have been lost, or could not be launched. */
  tries: z.int(),
  /**
   * Set if the Auto Scaling group launches the replacement itself: the time since when the group has been an instance
   * short. Empty if it was already short before the run.
   */
  vacantSince: z.string().optional(),
  instanceId: z.string().optional(),
  /** The instance is attached to the Auto Scaling group, and counts towards its desired capacity. */
  attached: z.boolean().optional(),
  /** Stored before replank terminates the instance, so that its disappearance is not taken for a loss. */
  givenUp: z.boolean().optional(),
  /** Scale-in protection: true once replank has set it, and false once replank has removed it. */
  shielded: z.boolean().optional(),
  node: z.object({ name: z.string(), uid: z.string() }).optional(),
  address: z.string().optional(),
});
export type Replacement = z.infer<typeof Replacement>;

/** One node's upgrade. A state is saved before its work starts, so a retry continues from there. */
export const NodeUpgrade = z.object({
  name: z.string(),
  uid: z.string(),
  instanceId: z.string(),
  kubelet: z.string(),
  state: z.enum([
    'launching',
    // The node is waiting for its drain to begin.
    'ready',
    'draining',
    'upgrading',
    // The drained node is being reset with kubeadm.
    'retiring',
    'terminating',
    // Only the old instance's shutdown remains.
    'leaving',
    // The replacement is being removed again.
    'discarding',
    // The node is getting its old kubelet back.
    'restoring',
    // The node is being put back into service.
    'returning',
    // The node is back in service, and its after-node-ready hooks have yet to pass.
    'calling-hooks',
  ]),
  since: z.iso.datetime(),
  /** When the drain began, if that was in an earlier segment than the current state did. */
  drainingSince: z.iso.datetime().optional(),
  /** When the kubelet was restarted, if its version stays the same. */
  restartedAt: z.iso.datetime().optional(),
  /** The replacement is launched before the drain. Otherwise the node counts as unavailable. */
  surge: z.boolean(),
  /** A rollback is giving the node, or its replacement, the kubelet from before the upgrade. */
  reverts: z.boolean().optional(),
  replacement: Replacement.optional(),
  /** kubeadm has not reset the node, so its kubelet may keep running until the instance stops. */
  notReset: z.boolean().optional(),
  /** The replacement was finished while the run was parking, so its after-node-ready hooks are left to the resume. */
  owesHooks: z.boolean().optional(),
  failure: z.string().optional(),
  /** The node's rollback ended in `failure`, so the node is left alone for the rest of this segment. */
  stuck: z.boolean().optional(),
});
export type NodeUpgrade = z.infer<typeof NodeUpgrade>;

/** A pool's rollout, as one DynamoDB item. Nodes that have not started are looked up in the cluster at each poll. */
export const PoolRollout = z.object({
  pool: z.string(),
  /** The nodes that are being upgraded now. */
  turns: z.array(NodeUpgrade),
  /** The run's segment. Each segment and each attempt begins with a canary, and with fresh deadlines. */
  leg: z.int(),
  attempt: z.int().optional(),
  finished: z.int(),
  /** The latest instances launched by the group that were claimed as replacements, so that none is claimed twice. */
  spent: z.array(z.string()).optional(),
  canaryAt: z.iso.datetime().optional(),
  /** The latest canary. In a pool that is replaced, this is the new node. */
  canary: z.object({ name: z.string(), instanceId: z.string() }).optional(),
  /** During the canary's soak: since when the health gates have been green without a break. */
  greenSince: z.iso.datetime().optional(),
  /** The canary's soak is over. Gates that turn red later delay the next drain, but do not start another soak. */
  soaked: z.boolean().optional(),
  redSince: z.iso.datetime().optional(),
  /** Why each of the latest replacements that this segment should have removed stays in service. */
  spared: z.array(z.string()).optional(),
  /** The group's current launch template version has produced a working node. */
  proven: z.boolean().optional(),
  /** The launch template and version of the first such node. A rollback cannot launch replacements from it. */
  provenTemplate: z.string().optional(),
  /** When a rollback began to take the pool's nodes back. A node that joins later has the old AMI and configuration. */
  revertsSince: z.iso.datetime().optional(),
  revision: z.int(),
});
export type PoolRollout = z.infer<typeof PoolRollout>;

export const enterState = (upgrade: NodeUpgrade, state: NodeUpgrade['state']): NodeUpgrade => ({
  ...upgrade,
  state,
  since: new Date().toISOString(),
  drainingSince: undefined,
});

/** The node that has the run's changes once this upgrade is over: the replacement, or else the node itself. */
export function upgradedNodeOf({ name, instanceId, replacement }: NodeUpgrade) {
  if (!replacement) return { name, instanceId };
  return replacement.node && replacement.instanceId
    ? { name: replacement.node.name, instanceId: replacement.instanceId }
    : undefined;
}

/** Each look at a long drain costs a plan. */
const MINUTES_BETWEEN_LOOKS = 30;

export const nextLookAtDrain = () =>
  ({ what: 'drain', resumesAt: new Date(Date.now() + MINUTES_BETWEEN_LOOKS * 60_000).toISOString() }) as const;

/** How long a segment polls a long drain before the run parks again. */
const LONG_DRAIN_POLL_SECONDS = 60;

/** The pods of a drain may have gone while its run was parked. This covers the rest, such as leaving a load balancer. */
const LAST_LOOK_SECONDS = 600;

export const secondsInState = ({ drainingSince, since }: NodeUpgrade) => secondsSince(drainingSince ?? since);

/** Whether a node has been in its state for too long. A drain that ran out of time while parked gets a last look. */
export const isOverdue = (upgrade: NodeUpgrade, limitSeconds: number) =>
  secondsInState(upgrade) > limitSeconds && (!upgrade.drainingSince || secondsSince(upgrade.since) > LAST_LOOK_SECONDS);

/** Whether every node in progress has been draining for longer than a step may wait, and has time left. */
export const awaitsOnlyLongDrains = ({ turns }: PoolRollout, drainSeconds: number) =>
  turns.length > 0 &&
  turns.every(
    (upgrade) =>
      upgrade.state === 'draining' &&
      secondsInState(upgrade) > MAX_WAIT_SECONDS &&
      secondsInState(upgrade) <= drainSeconds &&
      secondsSince(upgrade.since) > LONG_DRAIN_POLL_SECONDS,
  );

export const isSoaking = ({ canaryAt, soaked }: PoolRollout, soakSeconds: number) =>
  canaryAt !== undefined && soakSeconds > 0 && !soaked;

/** What a check of the health gates changes in a rollout. Only unbroken green time counts towards the soak. */
export function afterGateCheck(rollout: PoolRollout, areGreen: boolean, soakSeconds: number): Partial<PoolRollout> {
  const now = new Date().toISOString();
  if (!areGreen) return { redSince: rollout.redSince ?? now, greenSince: undefined };
  if (!isSoaking(rollout, soakSeconds)) return { redSince: undefined };
  const greenSince = rollout.greenSince ?? now;
  return { redSince: undefined, greenSince, soaked: secondsSince(greenSince) >= soakSeconds || undefined };
}

/** Which limit has room for the next node, if any. A node that only waits for its instance to stop is not counted. */
export function freeSlotIn(rollout: PoolRollout, limits: { surge: number; unavailable: number }, soakSeconds: number) {
  const active = rollout.turns.filter(({ state }) => state !== 'leaving');
  if (rollout.canaryAt ? isSoaking(rollout, soakSeconds) : active.length > 0) return undefined;
  const surging = active.filter(({ surge }) => surge).length;
  if (surging < limits.surge) return 'surge';
  return active.length - surging < limits.unavailable ? 'unavailable' : undefined;
}
