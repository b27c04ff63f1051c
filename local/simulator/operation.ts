import type * as z from 'zod';
import type { OPERATIONS, Operation, Parameter } from '../../ssm/operations.ts';
import type { Machine } from './machine.ts';
import type { World } from './world.ts';

export type Parameters = Record<Parameter, string>;

/** Each operation returns what its script would print, and throws where its script would fail. */
export type Operations = {
  [O in Operation]: (
    world: World,
    node: Machine,
    given: Parameters,
  ) => Promise<z.input<(typeof OPERATIONS)[O]['result']>>;
};

/** Thrown by an operation that was sent early and whose precondition does not hold yet. */
export class Deferred extends Error {}

/** Checks a condition every second, for at most `seconds`. Returns whether the condition holds. */
export async function waitUntil({ clock }: World, seconds: number, holds: () => boolean) {
  for (let second = 0; second < seconds && !holds(); second++) await clock.after(1);
  return holds();
}
