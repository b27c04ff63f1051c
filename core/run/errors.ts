/**
 * Errors are classed by the response that they need. The names are literals so that they survive bundling, and the
 * state machine routes on them. Any other error counts as transient: it is retried, and then fails the step.
 */
export const ERRORS = {
  /** Poll again shortly, until the step's deadline. */
  notYet: 'NotYet',
  /** A retry cannot help, so the step is rolled back. */
  stepFailed: 'StepFailed',
  /** This execution has no right to act, so it stops without changing anything. */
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

/** A `.catch` handler that turns an error of this name into undefined, and rethrows any other. */
export const ignoring = (name: string) => (error: unknown) => {
  if (error instanceof Error && error.name === name) return undefined;
  throw error;
};

/** A `.catch` handler that turns a StepFailed into a value made from its message, and rethrows any other error. */
export const onStepFailed =
  <T>(toValue: (message: string) => T) =>
  (error: unknown) => {
    if (!(error instanceof StepFailed)) throw error;
    return toValue(error.message);
  };
