import type { FinalState, Reason } from '../core/api/state-changes.ts';

export const FAILURE = 1;
export const BAD_INPUT = 2;
/** The code that a shell reports for Ctrl-C. */
export const INTERRUPTED = 130;

export const EXIT_CODES: Record<FinalState, number> = {
  planned: 0,
  succeeded: 0,
  restored: 0,
  'backed-up': 0,
  halted: FAILURE,
  blocked: 3,
  parked: 3,
  'rolled-back': 4,
  aborted: 4,
};

/** A run whose rollback was blocked is still in the state in which it had succeeded. */
export const exitCodeOf = ({ state, reason }: { state: FinalState; reason: Reason }) =>
  EXIT_CODES[reason === 'rollback-blocked' ? 'blocked' : state];

/** The command is valid, but the run's state does not allow it. The exit code is that of a blocked run. */
export class Declined extends Error {}
