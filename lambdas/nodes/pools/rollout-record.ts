/** Reading and saving a pool's rollout. */

import { isDeepStrictEqual } from 'node:util';
import { enterState, type NodeUpgrade, type PoolRollout } from '../../../core/run/pool-rollout.ts';
import { intervalsEndedBetween } from '../../../core/run/state-intervals.ts';
import type { StepContext } from '../../runtime/step.ts';
import { noteChangedNodes } from './outdated-nodes.ts';
import type { PollResult } from './strategy.ts';

/**
 * Each segment of a run (`leg`) and each attempt starts with a canary and new timeouts. On a resume, a replacement that
 * was kept is verified again.
 */
function forSegment(rollout: PoolRollout, { run, direction }: StepContext): PoolRollout {
  const { attempt } = run;
  const { leg } = run.position;
  if (rollout.leg === leg && rollout.attempt === attempt) return structuredClone(rollout);
  const restart = ({ stuck: _, ...upgrade }: NodeUpgrade): NodeUpgrade => {
    if (direction === 'back') return enterState(upgrade, upgrade.state);
    const state = upgrade.state === 'ready' && upgrade.surge ? 'launching' : upgrade.state;
    // The replacement is about to get scale-in protection again, which must be removed even if it is never recorded.
    if (state === 'launching' && upgrade.replacement?.shielded === false) upgrade.replacement.shielded = undefined;
    // A drain for which the run parked goes on, and so does its timeout.
    const drainingSince = state === 'draining' ? (upgrade.drainingSince ?? upgrade.since) : undefined;
    return { ...enterState(upgrade, state), drainingSince, restartedAt: undefined, failure: undefined };
  };
  return {
    ...rollout,
    leg,
    attempt,
    finished: 0,
    canaryAt: undefined,
    greenSince: undefined,
    soaked: undefined,
    redSince: undefined,
    spared: undefined,
    turns: structuredClone(rollout.turns).map(restart),
  };
}

/** Loads a pool's rollout for the current segment, and returns it with a function that saves its changes. */
export async function loadRollout(context: StepContext, pool: string, { completed }: PollResult) {
  const { records } = context;
  let stored = await records.poolRollout(pool);
  const rollout = forSegment(stored, context);
  const save = async () => {
    // A node that is noted twice does no harm, but one that is not noted would be changed again.
    await noteChangedNodes(context, pool, completed.splice(0));
    // The intervals are stored first so that none is lost. An interrupted poll stores them again under the same key.
    const intervals = intervalsEndedBetween(stored, rollout);
    if (intervals.length > 0) await records.put('spells', `${pool}#${stored.revision}`, { spells: intervals });
    if (!isDeepStrictEqual(JSON.parse(JSON.stringify(rollout)), stored))
      stored = JSON.parse(JSON.stringify(await records.putPoolRollout(rollout)));
    rollout.revision = stored.revision;
  };
  return { rollout, save };
}
