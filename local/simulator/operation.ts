import * as z from 'zod';
import { Component } from '../../core/kubeadm/components.ts';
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

/** How long a command that was sent early waits for its precondition before it is deferred. */
const DEFER_AFTER_SECONDS = 20;

export const componentsIn = (list: string) => z.array(Component).parse(list.split(' ').filter(Boolean));

export async function awaitHealth({ clock }: World, node: Machine, { AFTER, AFTER_VERSION = '' }: Parameters) {
  const components = componentsIn(AFTER);
  const holds = (each: Component) => node.isHealthy(each) && node.versionOf(each)?.includes(AFTER_VERSION);
  for (let second = 0; !components.every(holds); second++) {
    if (second === DEFER_AFTER_SECONDS || components.some((each) => node.isCrashing(each)))
      throw new Deferred(`Deferred: ${AFTER} is not healthy yet.`);
    await clock.after(1);
  }
}

/** Checks a condition every second, for at most `seconds`. Returns whether the condition holds. */
export async function waitUntil({ clock }: World, seconds: number, holds: () => boolean) {
  for (let second = 0; second < seconds && !holds(); second++) await clock.after(1);
  return holds();
}
