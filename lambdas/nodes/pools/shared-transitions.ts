/** The moves that both strategies have. */

import type { Turn } from '../../../core/run/pool-rollout.ts';
import { uncordon } from '../../clients/kubernetes/nodes.ts';
import { drainNode } from '../draining.ts';
import { nodeWith } from '../nodes-snapshot.ts';
import { isLeaving } from '../terminating.ts';
import { leaveBalancers, rejoinBalancers } from './load-balancer.ts';
import type { Stage } from './strategy.ts';

/** A Spot interruption or a scale-in has taken the node. */
export const hasVanished = ({ instances, group }: Stage, { instanceId }: Turn) =>
  isLeaving(instances.get(instanceId), group);

/** Returns once the node has no pod to move, no volume, and no load balancer that sends it traffic. */
export async function empty(stage: Stage, turn: Turn) {
  const node = nodeWith(stage, turn);
  if (node) await drainNode(stage, node, turn.since, stage.pool.strategy === 'replace');
  await leaveBalancers(stage, turn, stage.pool.targetGroups);
}

export async function returnToService(stage: Stage, turn: Turn) {
  const node = nodeWith(stage, turn);
  if (!node || hasVanished(stage, turn)) return;
  await rejoinBalancers(stage, turn, stage.pool.targetGroups);
  await uncordon(stage.api, node);
}
