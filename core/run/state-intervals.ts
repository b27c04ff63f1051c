/** How long each node of a pool spent in each state. Only people read this. */

import * as z from 'zod';
import { Window } from './pool-rollout.ts';

const Turn = Window.shape.turns.element;

export const Spell = z.object({
  ...Turn.pick({ name: true, instanceId: true, state: true, since: true }).shape,
  pool: z.string(),
  until: z.iso.datetime(),
  /** Absent where the node's turn ended with it. */
  next: Turn.shape.state.optional(),
  /** The turn had failed by its end, in this spell or an earlier one. */
  failed: z.boolean().optional(),
});
export type Spell = z.infer<typeof Spell>;

/** The spells that end when one window is stored in place of another. */
export function spellsBetween({ pool, turns }: Window, after: Window) {
  return turns.flatMap(({ name, instanceId, state, since, failure }): Spell[] => {
    const now = after.turns.find((each) => each.instanceId === instanceId);
    if (now?.state === state && now.since === since) return [];
    const until = now?.since ?? new Date().toISOString();
    return [{ name, instanceId, state, since, pool, until, next: now?.state, failed: failure ? true : undefined }];
  });
}

/** Whether the node had been replaced or upgraded by the spell's end. */
export const completes = ({ state, next }: Spell) =>
  (next === 'leaving' && state !== 'leaving') || (state === 'upgrading' && next === 'returning');
