import { isServerError, isThrottlingError, isTransientError } from '@smithy/core/retry';

type SdkError = Parameters<typeof isTransientError>[0];

/** Whether an error of the SDK is throttling, or a fault of the network or of AWS's servers. */
export const isTransient = (error: unknown) =>
  error instanceof Error &&
  [isThrottlingError, isTransientError, isServerError].some((test) => test(error as SdkError));
