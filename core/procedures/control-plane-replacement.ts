/** Upgrading the control plane by replacing its nodes, one at a time. */

import type { NodeUpgrade } from '../run/pool-rollout.ts';
import { checkHealth } from './nodes.ts';
import { about, either, hooks, phase, steps, titled, when } from './sequence.ts';
import type { Phase } from './steps.ts';

/** One control-plane node is removed, or added, or both. */
export interface ControlPlaneReplacement {
  /** The key of the node's Auto Scaling group. */
  pool: string;
  /** Absent if the group is already an instance short. */
  old?: { name: string; instanceId: string; dead?: boolean };
  /** The new node is added before the old node is removed. */
  surge: boolean;
}

export const controlPlaneReplacementOf = ({ pool, old, surge }: ControlPlaneReplacement, soaks: boolean) => ({
  pool,
  oldNode: old && { name: old.name, instanceId: old.instanceId },
  hasOldNode: old !== undefined,
  isOldNodeAlive: !old?.dead,
  surge,
  soaks,
});
type Replacement = ReturnType<typeof controlPlaneReplacementOf>;

export const setControlPlaneAmi = about<string>((pool) => ({ phase: 'replacement', pool }), 'set-image');

const addNewNode = steps<Replacement>(
  about(
    ({ pool, surge, oldNode }) => ({ pool, node: surge ? oldNode : undefined }),
    'launch-member',
    'join-member',
    'await-member',
  ),
  hooks('after-node-ready'),
);

/** A node leaves in this order and no other: its pods and their volumes, its load balancer, etcd, its instance, its Node. */
const removeOldNode = when<Replacement>(
  'hasOldNode',
  about(
    ({ pool, oldNode }) => ({ pool, node: oldNode }),
    when('isOldNodeAlive', hooks('before-drain'), 'drain', 'leave-balancer'),
    'remove-member',
    'retire-member',
  ),
);

export const replaceControlPlaneNode = titled<Replacement>(
  'Replace a control-plane node',
  phase(
    'replacement',
    either('surge', steps(addNewNode, removeOldNode), steps(removeOldNode, addNewNode)),
    checkHealth,
  ),
);

export const unfinishedReplacementOf = (phase: Phase, pool: string, { name, instanceId, state }: NodeUpgrade) => ({
  phase,
  pool,
  oldNode: { name, instanceId },
  isOldNodeLeavingEtcd: state === 'retiring',
});
export type UnfinishedReplacement = ReturnType<typeof unfinishedReplacementOf>;

/** An old node that has begun to leave etcd goes on leaving. Until then, the new node is removed instead. */
export const endUnfinishedReplacement = about<UnfinishedReplacement>(
  ({ phase, pool }) => ({ phase, pool }),
  either(
    'isOldNodeLeavingEtcd',
    about(({ oldNode }) => ({ node: oldNode }), 'remove-member', 'retire-member'),
    'discard-member',
  ),
);
