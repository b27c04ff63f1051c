/** How long each node of a pool spent in each state. These records are only used for reports. */

import * as z from 'zod';
import { Turn, type Window } from './pool-rollout.ts';

export const Spell = z.object({
  ...Turn.pick({ name: true, instanceId: true, state: true, since: true }).shape,
  pool: z.string(),
  until: z.iso.datetime(),
  /** The next state. Absent if the node's upgrade ended with this interval. */
  next: Turn.shape.state.optional(),
  /** The node's upgrade failed in this interval or an earlier interval. */
  failed: z.boolean().optional(),
});
export type Spell = z.infer<typeof Spell>;

/** The intervals that end when the rollout `after` is stored in place of the previous revision. */
export function spellsBetween({ pool, turns }: Window, after: Window) {
  return turns.flatMap(({ name, instanceId, state, since, failure }): Spell[] => {
    const now = after.turns.find((each) => each.instanceId === instanceId);
    if (now?.state === state && now.since === since) return [];
    const until = now?.since ?? new Date().toISOString();
    return [{ name, instanceId, state, since, pool, until, next: now?.state, failed: failure ? true : undefined }];
  });
}

/** Whether the node had been replaced or upgraded by the end of the interval. */
export const completes = ({ state, next }: Spell) =>
  (next === 'leaving' && state !== 'leaving') || (state === 'upgrading' && next === 'returning');
