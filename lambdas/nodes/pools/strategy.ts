/** A strategy gives each state of a turn its move. This makes the moves, and enters in the window what comes of them. */

import type { Pool } from '../../../core/api/pool.ts';
import { inTurns } from '../../../core/concurrency.ts';
import { secondsSince } from '../../../core/duration.ts';
import { maskText } from '../../../core/policy/masking.ts';
import { StepFailed, timedOut } from '../../../core/run/errors.ts';
import { enter, type Turn, type Window } from '../../../core/run/pool-rollout.ts';
import type { Scene } from '../nodes-snapshot.ts';
import { classify } from './faults.ts';

export type Stage = Scene & { pool: Pool; requireHealth(): Promise<void> };

/** A turn ends as `finished` or `dropped`. One that is `kept` stays as it is, and is not waited for. */
type Next = Turn['state'] | 'finished' | 'dropped' | 'kept';

/** Does what a state needs. Returns what comes next, and throws NotYet until then. */
export type Move = (stage: Stage, turn: Turn) => Promise<Next>;

export interface Strategy {
  begin(stage: Stage, turn: Turn): Turn;
  /** Before the turns move, with all of them in view. */
  prepare?(stage: Stage, turns: Turn[]): Promise<void>;
  forward: Partial<Record<Turn['state'], Move>>;
  back: Partial<Record<Turn['state'], Move>>;
  /** Adds to the reason why a turn has timed out. */
  explain?(stage: Stage, turn: Turn): Promise<string>;
}

/** What one look is waiting for, and what has failed in it. */
export interface Said {
  reasons: string[];
  failures: string[];
}

const MOST_SPENT = 1000;
const MOST_SPARED = 10;

function deadlineOf({ state }: Turn, { run: { settings }, direction }: Stage) {
  // The gate has a deadline of its own, and so has the way back. A group may drain an instance's connections for an hour.
  if (['ready', 'discarding', 'leaving'].includes(state) || (direction === 'back' && state !== 'launching'))
    return Number.POSITIVE_INFINITY;
  return state === 'draining' ? settings.timeouts.drainSeconds : settings.timeouts.joinSeconds;
}

/** One node's trouble, a throttled call included, holds up no other: it becomes that turn's reason, or its failure. */
async function move(stage: Stage, strategy: Strategy, turn: Turn) {
  try {
    return { next: (await strategy[stage.direction][turn.state]?.(stage, turn)) ?? 'dropped' };
  } catch (error) {
    const limit = deadlineOf(turn, stage);
    const fault = classify(error, turn.name);
    if (fault instanceof StepFailed) return { failure: fault.message };
    if (secondsSince(turn.since) <= limit) return { reason: `${turn.name}: ${fault.message}` };
    return { failure: timedOut(limit, `${fault.message}.${(await strategy.explain?.(stage, turn)) ?? ''}`) };
  }
}

function advance(window: Window, turn: Turn, next: Exclude<Next, 'kept'>) {
  const { node, vacantSince, instanceId } = turn.replacement ?? {};
  if (turn.state === 'launching' && node && next !== 'discarding') window.proven = true;
  if (next === 'leaving' || next === 'finished') {
    window.finished++;
    window.canaryAt ??= new Date().toISOString();
  }
  if (turn.state === 'discarding' && next === 'returning')
    window.spared = [...(window.spared ?? []), `${node?.name} stays in service: ${turn.failure}`].slice(-MOST_SPARED);
  if (next === 'dropped' && vacantSince && instanceId)
    window.spent = [...(window.spent ?? []), instanceId].slice(-MOST_SPENT);
  if (next === 'finished' || next === 'dropped') window.turns = window.turns.filter((each) => each !== turn);
  else Object.assign(turn, enter(turn, next));
}

/** Going forwards a failure ends the step. On the way back it ends only that turn, so that the other nodes are put back. */
function fail({ direction }: Stage, turn: Turn, failure: string, said: Said) {
  // A vacancy's replacement that fails on the way back is one more thing to undo.
  const isToBeUndone = turn.state === 'launching' && !turn.surge && !turn.failure;
  if (direction === 'forward') said.failures.push(turn.state === 'ready' ? failure : `${turn.name}: ${failure}`);
  else if (isToBeUndone) said.reasons.push(failure);
  else turn.stuck = true;
  turn.failure = failure;
}

/** Moves these turns on, and returns those that have entered a state in which nothing has been done yet. */
export async function moveAll(stage: Stage, strategy: Strategy, window: Window, turns: Turn[], said: Said) {
  const outcomes = await inTurns(turns, async (turn) => ({ turn, ...(await move(stage, strategy, turn)) }));
  const moved: Turn[] = [];
  for (const { turn, next, reason, failure } of outcomes) {
    if (reason) said.reasons.push(reason);
    if (failure) fail(stage, turn, maskText(failure), said);
    if (!next || next === 'kept') continue;
    advance(window, turn, next);
    if (window.turns.includes(turn)) moved.push(turn);
  }
  return moved;
}
