/** How long each node of a pool spent in each state. These records are only used for reports. */

import * as z from 'zod';
import { NodeUpgrade, type PoolRollout } from './pool-rollout.ts';

export const StateInterval = z.object({
  ...NodeUpgrade.pick({ name: true, instanceId: true, state: true, since: true }).shape,
  pool: z.string(),
  until: z.iso.datetime(),
  /** The next state. Absent if the node's upgrade ended with this interval. */
  next: NodeUpgrade.shape.state.optional(),
  /** The node's upgrade failed in this interval or an earlier interval. */
  failed: z.boolean().optional(),
});
export type StateInterval = z.infer<typeof StateInterval>;

/** The intervals that end when the rollout `after` is stored in place of the previous revision. */
export function intervalsEndedBetween({ pool, turns }: PoolRollout, after: PoolRollout) {
  return turns.flatMap(({ name, instanceId, state, since, failure }): StateInterval[] => {
    const now = after.turns.find((each) => each.instanceId === instanceId);
    if (now?.state === state && now.since === since) return [];
    const until = now?.since ?? new Date().toISOString();
    return [{ name, instanceId, state, since, pool, until, next: now?.state, failed: failure ? true : undefined }];
  });
}

/** Whether the node had been replaced or upgraded by the end of the interval. */
export const completesUpgrade = ({ state, next }: StateInterval) =>
  (next === 'leaving' && state !== 'leaving') || (state === 'upgrading' && next === 'returning');
