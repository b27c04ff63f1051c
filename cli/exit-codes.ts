import type { FinalState } from '../core/api/state-changes.ts';

export const FAILURE = 1;
export const BAD_INPUT = 2;
/** As a shell reports Ctrl-C. */
export const INTERRUPTED = 130;

export const EXIT_CODES: Record<FinalState, number> = {
  planned: 0,
  succeeded: 0,
  restored: 0,
  halted: FAILURE,
  blocked: 3,
  parked: 3,
  'rolled-back': 4,
  aborted: 4,
};

/** The command was well formed, and the run is in no state for it. It ends like a run that is blocked. */
export class Declined extends Error {}
