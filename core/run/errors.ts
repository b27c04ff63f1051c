/**
 * Errors are classed by the response that they need. The names are literals so that they survive bundling, and the
 * state machine routes on them. Any other error is taken for a passing fault: retried, and then treated as a failed step.
 */
export const ERRORS = {
  /** Look again shortly. The step's deadline ends the waiting. */
  notYet: 'NotYet',
  /** Trying again cannot help. Take the way back. */
  stepFailed: 'StepFailed',
  /** This execution has no right to act. Stop, and touch nothing. */
  refused: 'Refused',
} as const;

export class NotYet extends Error {
  override readonly name = ERRORS.notYet;

  /** The step times out only when `progress` has stopped rising. */
  constructor(
    message: string,
    readonly progress?: number,
  ) {
    super(message);
  }
}

export class StepFailed extends Error {
  override readonly name = ERRORS.stepFailed;
}

export class Refused extends Error {
  override readonly name = ERRORS.refused;
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export const timedOut = (seconds: number, reason: string) => `Timed out after ${seconds} s: ${reason}`;

/** For `.catch`: an error of this name is an answer, and yields undefined. */
export const ignoring = (name: string) => (error: unknown) => {
  if (error instanceof Error && error.name === name) return undefined;
  throw error;
};
