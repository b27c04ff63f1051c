/** The parts of transitions that the in-place and replace strategies share. */

import type { HookPoint } from '../../../core/api/hooks.ts';
import type { NodeUpgrade } from '../../../core/run/pool-rollout.ts';
import { uncordon } from '../../clients/kubernetes/nodes.ts';
import type { Host } from '../../clients/run-command/host.ts';
import { callHooks } from '../../hooks/hooks.ts';
import { findNodeByUid } from '../context.ts';
import { drainNode } from '../draining.ts';
import { isTerminatingOrGone } from '../terminating.ts';
import { leaveBalancers, rejoinBalancers } from './load-balancer.ts';
import type { PoolContext } from './strategy.ts';

/** The old node's instance is terminating or gone, for example after a Spot interruption or a scale-in. */
export const isOldNodeGone = ({ instances, group }: PoolContext, { instanceId }: NodeUpgrade) =>
  isTerminatingOrGone(instances.get(instanceId), group);

/** Throws NotYet until the node has no pod to evict, no attached volume, and no traffic from a load balancer. */
export async function drainAndDeregister(context: PoolContext, upgrade: NodeUpgrade) {
  const node = findNodeByUid(context, upgrade);
  if (node) await drainNode(context, node, upgrade.since, context.pool.strategy === 'replace');
  await leaveBalancers(context, upgrade, context.pool.targetGroups);
}

export async function returnToService(context: PoolContext, upgrade: NodeUpgrade) {
  const node = findNodeByUid(context, upgrade);
  if (!node || isOldNodeGone(context, upgrade)) return;
  await rejoinBalancers(context, upgrade, context.pool.targetGroups);
  await uncordon(context.api, node);
}

/** An abort does not wait for hooks. */
export async function callHooksFor(context: PoolContext, point: HookPoint, node: Host) {
  if (context.run.outcome?.state !== 'aborted') await callHooks(context, point, { node, pool: context.step.pool });
}
