import type { StepKind } from '../../core/procedures/steps.ts';

/** A fragment of the workflow: its steps, and the steps that may follow each. The run's record picks among them. */
export type Fragment = Partial<Record<StepKind, StepKind[]>>;

export function merge(...fragments: Fragment[]) {
  const merged = new Map<StepKind, StepKind[]>();
  for (const [kind, next] of fragments.flatMap((fragment) => Object.entries(fragment) as [StepKind, StepKind[]][])) {
    merged.set(kind, [...new Set([...(merged.get(kind) ?? []), ...next])]);
  }
  return merged;
}
