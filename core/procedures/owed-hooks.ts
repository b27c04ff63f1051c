/** The hooks that a crash, a pause or their own failure kept from passing, although the work before them was finished. */

import { takeWhile } from 'es-toolkit';
import type { Step, StepKind } from './steps.ts';

export type OwedHooks = Pick<Step, 'hook' | 'node' | 'pool'>;

/** A resume does not repeat a node's upgrade for the sake of these steps. */
const AFTER_THE_WORK: StepKind[] = ['rejoin-balancer', 'uncordon', 'check-health', 'wait-for-mirrors', 'call-hooks'];

const isAfterWork = ({ hook }: Step) => hook?.startsWith('after-');

/** `unfinished` are the steps that were left when the run last stopped going forwards. */
export function hooksOwedAfter(unfinished: Step[]): OwedHooks[] {
  const next = takeWhile(unfinished, (step) => AFTER_THE_WORK.includes(step.kind) && step.hook !== 'before-drain');
  // The control plane may also have been finished by hand.
  const owed = unfinished.filter(
    (step) => step.hook === 'after-control-plane' || (next.includes(step) && isAfterWork(step)),
  );
  return owed.map(({ hook, node, pool }) => ({ hook, node, pool }));
}
