import { isServerError, isThrottlingError, isTransientError } from '@smithy/core/retry';

type SdkError = Parameters<typeof isTransientError>[0];

/** Whether an AWS SDK error is throttling, a network failure or a server error. */
export const isTransient = (error: unknown) =>
  error instanceof Error &&
  [isThrottlingError, isTransientError, isServerError].some((test) => test(error as SdkError));
