/**
 * The language in which procedures are written. A procedure is a sequence of steps and of smaller sequences. With the
 * facts of one run it expands to the list of steps that is stored, and without any facts it gives the workflow's graph.
 */
import type { HookPoint } from '../api/hooks.ts';
import type { Phase, Step, StepKind } from './steps.ts';

/** What a step is about: its phase, and its node, components or pool. */
type Subject = Partial<Omit<Step, 'kind'>>;

export interface Sequence<Facts> {
  /** How often the parts run: once, at most once, any number of times, or exactly one of them. */
  form: 'once' | 'when' | 'each' | 'either';
  parts: Part<never>[];
  /** A sequence with a title gets a picture of its own in the manual. */
  title?: string;
  expand: (facts: Facts, subject: Subject) => Step[];
}
export type Part<Facts> = StepKind | Sequence<Facts>;

/** The names of the facts that are of this type. */
type FactOfType<Facts, Type> = { [Name in keyof Facts]-?: Facts[Name] extends Type ? Name : never }[keyof Facts];

function expandParts<Facts>(parts: Part<Facts>[], facts: Facts, { phase, ...subject }: Subject) {
  return parts.flatMap((part): Step[] => {
    if (typeof part !== 'string') return part.expand(facts, { phase, ...subject });
    if (!phase) throw new Error(`The step ${part} is in no phase.`);
    return [{ kind: part, phase, ...subject }];
  });
}

/** The steps of a sequence for these facts, and for a cluster that has hooks at these points. */
export const expand = <Facts>(sequence: Sequence<Facts>, facts: Facts, hookPoints: HookPoint[] = []) =>
  sequence.expand(facts, {}).filter(({ hook }) => !hook || hookPoints.includes(hook));

/** Says what the steps among the parts are about. */
export const about = <Facts>(
  subjectOf: (facts: NoInfer<Facts>) => Subject,
  ...parts: Part<NoInfer<Facts>>[]
): Sequence<Facts> => ({
  form: 'once',
  parts,
  expand: (facts, subject) => expandParts(parts, facts, { ...subject, ...subjectOf(facts) }),
});

export const steps = <Facts>(...parts: Part<NoInfer<Facts>>[]) => about<Facts>(() => ({}), ...parts);

export const phase = <Facts>(name: Phase, ...parts: Part<NoInfer<Facts>>[]) =>
  about<Facts>(() => ({ phase: name }), ...parts);

export const titled = <Facts>(title: string, ...parts: Part<NoInfer<Facts>>[]): Sequence<Facts> => ({
  ...steps<Facts>(...parts),
  title,
});

export const when = <Facts>(
  condition: FactOfType<NoInfer<Facts>, boolean>,
  ...parts: Part<NoInfer<Facts>>[]
): Sequence<Facts> => ({
  form: 'when',
  parts,
  expand: (facts, subject) => (facts[condition] ? expandParts(parts, facts, subject) : []),
});

/** Calls the cluster's hooks at this point, if it has any. */
export const hooks = (point: HookPoint): Sequence<unknown> => ({
  ...about(() => ({ hook: point }), 'call-hooks'),
  form: 'when',
});

export const either = <Facts>(
  condition: FactOfType<NoInfer<Facts>, boolean>,
  ifTrue: Part<NoInfer<Facts>>,
  ifFalse: Part<NoInfer<Facts>>,
): Sequence<Facts> => ({
  form: 'either',
  parts: [ifTrue, ifFalse],
  expand: (facts, subject) => expandParts([facts[condition] ? ifTrue : ifFalse], facts, subject),
});

/** Runs a sequence for each item of a list, with that item as its facts. */
export const each = <Facts, Item>(
  list: FactOfType<NoInfer<Facts>, NoInfer<Item>[]>,
  sequence: Sequence<Item>,
): Sequence<Facts> => ({
  form: 'each',
  parts: [sequence],
  expand: (facts, subject) => (facts[list] as Item[]).flatMap((item) => sequence.expand(item, subject)),
});
