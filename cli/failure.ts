import { messageOf } from '../core/run/errors.ts';

/** The AWS SDK adds `$metadata` to every error of a request, including errors that come from the network. */
function isNetworkError(error: unknown): error is NodeJS.ErrnoException {
  if (!(error instanceof Error && '$metadata' in error)) return false;
  return error.name === 'TimeoutError' || error instanceof AggregateError || 'syscall' in error;
}

/** An error's message. A network error names no remedy, so its message gets one. */
export function describeFailure(error: unknown) {
  if (!isNetworkError(error)) return messageOf(error);
  // When a connection is refused at every address, the error has a code but no message.
  const cause = error.message.replace(/\.$/, '') || error.code;
  return `The deployment could not be reached: ${cause}. Check the network, the region and any AWS_ENDPOINT_URL, and try again.`;
}
