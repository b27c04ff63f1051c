/** How a plan ends its run, if it does. */

import { blockersIn, type Finding, type FindingCode } from '../../../core/api/findings.ts';
import type { Plan } from '../../../core/api/plan.ts';
import { describeNothingToDo } from '../../../core/api/scope.ts';
import { counted } from '../../../core/counted.ts';
import { onlyIf } from '../../../core/lists.ts';
import type { Run } from '../../../core/run/run.ts';

const MAX_SHOWN = 5;

/** The blockers, as the lines of a run's message. */
export function describeBlockers(findings: Finding[]) {
  const blockers = blockersIn(findings).map(({ subject, message, remedy }) =>
    `${subject}: ${message}${message.includes('\n') ? '\n' : ' '}${remedy}`.slice(0, 2000),
  );
  return [...blockers.slice(0, MAX_SHOWN), ...onlyIf(blockers.length > MAX_SHOWN, 'And more, which the plan lists.')];
}

const REMAINING: string[] = ['kubelet-config-drift', 'ami-not-applied', 'left-for-later'] satisfies FindingCode[];

/** Returns nothing if the run goes on. */
export function outcomeOf(run: Run, { findings, changes }: Plan, to: string): Run['outcome'] {
  const { kind, resumedFrom } = run;
  const blockers = describeBlockers(findings);
  if (blockers.length > 0) {
    const end = resumedFrom ? 'Nothing more was changed.' : 'Nothing was changed.';
    return { state: resumedFrom ?? 'blocked', message: [...blockers, end].join('\n') };
  }
  const remaining = findings.filter(({ code }) => REMAINING.includes(code)).slice(0, MAX_SHOWN);
  const nothing = [
    describeNothingToDo(run.intent, run.request.cluster, to),
    ...remaining.map(({ message }) => message),
  ].join('\n');
  if (kind === 'plan')
    return {
      state: 'planned',
      message: changes.length > 0 ? `${counted(changes.length, 'change')}, and no blocker.` : nothing,
    };
  return changes.length > 0 || resumedFrom ? undefined : { state: 'succeeded', message: nothing };
}
