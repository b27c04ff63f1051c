/** A strategy has a transition for each state of a node upgrade. This file runs them and records their results. */

import { shortDrainSecondsOf } from '../../../core/api/cluster-settings.ts';
import type { Pool } from '../../../core/api/pool.ts';
import { mapConcurrently } from '../../../core/concurrency.ts';
import { maskText } from '../../../core/policy/masking.ts';
import { StepFailed, timedOut } from '../../../core/run/errors.ts';
import {
  enterState,
  isOverdue,
  type NodeUpgrade,
  type PoolRollout,
  upgradedNodeOf,
} from '../../../core/run/pool-rollout.ts';
import { HookWaits } from '../../hooks/hooks.ts';
import type { NodesContext } from '../context.ts';
import { classify } from './faults.ts';
import type { PoolGoal } from './outdated-nodes.ts';

export interface PoolContext extends NodesContext {
  pool: Pool;
  goal: PoolGoal;
  /** Throws unless the health gates are green. It checks nothing in a rollback. */
  requireHealth(): Promise<void>;
}

/**
 * A node upgrade ends as `finished` or `dropped`. With `kept` it stays in its state, and the step does not wait for it.
 */
type NextState = NodeUpgrade['state'] | 'finished' | 'dropped' | 'kept';

/** Does the work of one state. Throws NotYet until the work is done, and then returns the next state. */
export type Transition = (context: PoolContext, upgrade: NodeUpgrade) => Promise<NextState>;

export interface Strategy {
  begin(context: PoolContext, upgrade: NodeUpgrade): NodeUpgrade;
  /** Runs once per poll, before any transition. */
  prepare?(context: PoolContext, upgrades: NodeUpgrade[]): Promise<void>;
  forward: Partial<Record<NodeUpgrade['state'], Transition>>;
  back: Partial<Record<NodeUpgrade['state'], Transition>>;
  /** Returns details to append to the error when a node upgrade times out. */
  explain(context: PoolContext, upgrade: NodeUpgrade): Promise<string>;
}

/** What one poll is waiting for, and what failed during it. */
export interface PollResult {
  reasons: string[];
  failures: string[];
  /** The node upgrades that were completed since the rollout was last saved. */
  completed: NodeUpgrade[];
}

const MAX_CLAIMED_IDS = 1000;
const MAX_KEPT_NOTES = 10;

function deadlineOf({ state }: NodeUpgrade, { run: { settings, position }, direction }: PoolContext) {
  // The health gates and undoing have their own timeouts. A group may drain an instance's connections for an hour.
  if (['ready', 'discarding', 'leaving'].includes(state) || (direction === 'back' && state !== 'launching'))
    return Number.POSITIVE_INFINITY;
  if (state !== 'draining') return settings.timeouts.joinSeconds;
  return position.direction === 'forward' ? settings.timeouts.drainSeconds : shortDrainSecondsOf(settings);
}

/** An error, even a throttled call, is returned as this node's wait reason or failure, so it holds up no other node. */
async function tryTransition(context: PoolContext, strategy: Strategy, upgrade: NodeUpgrade) {
  try {
    return { next: (await strategy[context.direction][upgrade.state]?.(context, upgrade)) ?? 'dropped' };
  } catch (error) {
    const limit = deadlineOf(upgrade, context);
    const fault = classify(error, upgrade.name);
    if (fault instanceof StepFailed) return { failure: fault.message };
    if (error instanceof HookWaits || !isOverdue(upgrade, limit))
      return { reason: `${upgrade.name}: ${fault.message}` };
    return { failure: timedOut(limit, `${fault.message}.${await strategy.explain(context, upgrade)}`) };
  }
}

function advance(rollout: PoolRollout, upgrade: NodeUpgrade, next: Exclude<NextState, 'kept'>, result: PollResult) {
  const { node, vacantSince, instanceId } = upgrade.replacement ?? {};
  if (upgrade.state === 'launching' && node && next !== 'discarding') rollout.proven = true;
  if (next === 'leaving' || next === 'finished') {
    rollout.finished++;
    result.completed.push(upgrade);
    if (!rollout.canaryAt && !upgrade.reverts) rollout.canary = upgradedNodeOf(upgrade);
    rollout.canaryAt ??= new Date().toISOString();
  }
  if (upgrade.state === 'discarding' && next === 'returning')
    rollout.spared = [...(rollout.spared ?? []), `${node?.name} stays in service: ${upgrade.failure}`].slice(
      -MAX_KEPT_NOTES,
    );
  if (next === 'dropped' && vacantSince && instanceId)
    rollout.spent = [...(rollout.spent ?? []), instanceId].slice(-MAX_CLAIMED_IDS);
  if (next === 'finished' || next === 'dropped') rollout.turns = rollout.turns.filter((each) => each !== upgrade);
  else Object.assign(upgrade, enterState(upgrade, next));
}

/** Going forward, a failure ends the step. When undoing, it stops only this node, so that the others are put back. */
function fail({ direction }: PoolContext, upgrade: NodeUpgrade, failure: string, result: PollResult) {
  // When undoing, a replacement that fails after its old node is gone still has to be discarded.
  const isToBeUndone = upgrade.state === 'launching' && !upgrade.surge && !upgrade.failure;
  if (direction === 'forward')
    result.failures.push(upgrade.state === 'ready' ? failure : `${upgrade.name}: ${failure}`);
  else if (isToBeUndone) result.reasons.push(failure);
  else upgrade.stuck = true;
  upgrade.failure = failure;
}

/** Runs one transition for each node upgrade, and returns those that entered a new state whose work has not started. */
export async function runTransitions(
  context: PoolContext,
  strategy: Strategy,
  rollout: PoolRollout,
  upgrades: NodeUpgrade[],
  result: PollResult,
) {
  const outcomes = await mapConcurrently(upgrades, async (upgrade) => ({
    upgrade,
    ...(await tryTransition(context, strategy, upgrade)),
  }));
  const moved: NodeUpgrade[] = [];
  for (const { upgrade, next, reason, failure } of outcomes) {
    if (reason) result.reasons.push(reason);
    if (failure) fail(context, upgrade, maskText(failure), result);
    if (!next || next === 'kept') continue;
    advance(rollout, upgrade, next, result);
    if (rollout.turns.includes(upgrade)) moved.push(upgrade);
  }
  return moved;
}
