import type * as z from 'zod';
import type { OPERATIONS, Operation, Parameter } from '../../ssm/operations.ts';
import type { Machine } from './machine.ts';
import type { World } from './world.ts';

export type Parameters = Record<Parameter, string>;

/** Each answers with what its script would print, and throws where its script would die. */
export type Operations = {
  [O in Operation]: (
    world: World,
    node: Machine,
    given: Parameters,
  ) => Promise<z.input<(typeof OPERATIONS)[O]['result']>>;
};

/** Ends an operation that is not due yet. */
export class Deferred extends Error {}
