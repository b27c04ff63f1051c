import * as z from 'zod';

const Rule = z.object({
  Next: z.string(),
  Variable: z.string(),
  StringEquals: z.string().optional(),
  BooleanEquals: z.boolean().optional(),
});
const State = z.object({
  Type: z.enum(['Task', 'Choice', 'Wait', 'Succeed', 'Fail']),
  Next: z.string().optional(),
  Default: z.string().optional(),
  Choices: z.array(Rule).default([]),
  Catch: z.array(z.object({ ErrorEquals: z.array(z.string()), Next: z.string() })).default([]),
});
export const Definition = z.object({ StartAt: z.string(), States: z.record(z.string(), State) });
export type Definition = z.infer<typeof Definition>;
export type State = z.infer<typeof State>;

export interface Edge {
  from: string;
  to: string;
  label?: string;
  isDotted?: boolean;
}

/** Every transition out of a state. A transition that an error takes is dotted. */
export const transitionsOf = (from: string, { Next, Choices, Default, Catch }: State): Edge[] => [
  ...(Next ? [{ from, to: Next }] : []),
  ...Choices.map((rule) => ({ from, to: rule.Next, label: rule.StringEquals ?? rule.Variable.replace('$.', '') })),
  ...(Default ? [{ from, to: Default, label: 'otherwise' }] : []),
  ...Catch.map(({ ErrorEquals, Next: to }) => ({
    from,
    to,
    label: ErrorEquals.join(', ').replace('States.ALL', 'any error'),
    isDotted: true,
  })),
];

/** The steps by name. A step is a Task, the Choice after it, and a Wait that leads from there back to the Task. */
export function stepsIn({ States }: Definition) {
  const steps = new Map<string, { states: string[]; next: string[] }>();
  for (const [name, { Type, Next: choice = '' }] of Object.entries(States)) {
    const targets = States[choice]?.Choices.map(({ Next }) => Next) ?? [];
    const wait = targets.find((each) => States[each]?.Type === 'Wait' && States[each].Next === name);
    if (Type === 'Task' && wait)
      steps.set(name, { states: [name, choice, wait], next: targets.filter((each) => each !== wait) });
  }
  return steps;
}
