import type { FinalState } from '../core/api/state-changes.ts';
import type { Run } from '../core/run/run.ts';
import { EXIT_CODES } from './exit-codes.ts';
import { describeNext } from './run/screen.ts';
import { summaryOf } from './run/summary.ts';
import type { Session } from './session.ts';
import { duration, indent, print, printJson, say, secondsBetween } from './terminal.ts';

export const describeEnd = ({ state, createdAt, endedAt, outcome }: Run) =>
  `${state}${state === 'restored' ? '' : ` after ${duration(secondsBetween(createdAt, endedAt))}`}: ${outcome?.message}`;

/** Prints how a run ended and, unless it succeeded, what to do next. Returns the exit code. */
export async function reportOutcome(session: Session, run: Run & { state: FinalState }, more = {}) {
  const summary = await summaryOf(session, run, session.options);
  if (session.options.output === 'json') printJson({ ...summary, ...more });
  else print(describeEnd(run));
  if (EXIT_CODES[run.state] !== 0) say(`\nNext:\n${indent(describeNext(summary.next))}`);
  return EXIT_CODES[run.state];
}

/** Ends a command whose confirmation prompt was not answered with yes. Returns the exit code. */
export function declined() {
  say('Nothing was changed.');
  return EXIT_CODES.aborted;
}
