/** Which step may follow which, whatever the facts of a run. The state machine's Choice states are made from this. */
import { union } from 'es-toolkit';
import type { Part } from './sequence.ts';
import type { StepKind } from './steps.ts';

export type Transitions = Map<StepKind, Set<StepKind>>;

/** Adds the transitions into and within a part. Returns the steps that may be the latest once the part is over. */
function walk(part: Part<never>, before: StepKind[], transitions: Transitions): StepKind[] {
  if (typeof part === 'string') {
    transitions.set(part, transitions.get(part) ?? new Set());
    for (const kind of before) transitions.get(kind)?.add(part);
    return [part];
  }
  const through = (latest: StepKind[]) => part.parts.reduce((last, inner) => walk(inner, last, transitions), latest);
  switch (part.form) {
    case 'once':
      return through(before);
    case 'when':
      return union(before, through(before));
    case 'each':
      // The second pass adds the transitions from one item's last step to the next item's first.
      return union(before, through([...before, ...through(before)]));
    case 'either':
      return part.parts.flatMap((inner) => walk(inner, before, transitions));
  }
}

export function transitionsIn(procedures: Part<never>[]) {
  const transitions: Transitions = new Map();
  for (const procedure of procedures) walk(procedure, [], transitions);
  return transitions;
}
