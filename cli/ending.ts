import type { FinalState } from '../core/api/state-changes.ts';
import type { Run } from '../core/run/run.ts';
import { EXIT_CODES, exitCodeOf } from './exit-codes.ts';
import { describeNext } from './run/screen.ts';
import { summaryOf } from './run/summary.ts';
import type { Session } from './session.ts';
import { duration, indent, print, printJson, say, secondsBetween } from './terminal.ts';

export function describeEnd({ kind, state, createdAt, endedAt, succeededAt, outcome }: Run) {
  if (kind === 'rollback' && state === 'succeeded') return `not rolled back: ${outcome?.message}`;
  const isRestarted = state === 'restored' || succeededAt;
  return `${state}${isRestarted ? '' : ` after ${duration(secondsBetween(createdAt, endedAt))}`}: ${outcome?.message}`;
}

/** Prints how a run ended and, unless it succeeded, what to do next. Returns the exit code. */
export async function reportOutcome(session: Session, run: Run & { state: FinalState }, more = {}) {
  const summary = await summaryOf(session, run, session.options);
  if (session.options.output === 'json') printJson({ ...summary, ...more });
  else print(describeEnd(run));
  if (exitCodeOf(run) !== 0) say(`\nNext:\n${indent(describeNext(summary.next))}`);
  return exitCodeOf(run);
}

/** Ends a command whose confirmation prompt was not answered with yes. Returns the exit code. */
export function declined() {
  say('Nothing was changed.');
  return EXIT_CODES.aborted;
}
