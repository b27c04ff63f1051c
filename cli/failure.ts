import { messageOf } from '../core/run/errors.ts';

/** The SDK gives `$metadata` to every error of a request, also where the network, and not a service, raised it. */
function isUnanswered(error: unknown): error is NodeJS.ErrnoException {
  if (!(error instanceof Error && '$metadata' in error)) return false;
  return error.name === 'TimeoutError' || error instanceof AggregateError || 'syscall' in error;
}

/** An error's own words, unless those are the network's, which name no remedy. */
export function describeFailure(error: unknown) {
  if (!isUnanswered(error)) return messageOf(error);
  // A connection that is refused at every address has a code, and no message.
  const cause = error.message.replace(/\.$/, '') || error.code;
  return `The deployment could not be reached: ${cause}. Check the network, the region and any AWS_ENDPOINT_URL, and try again.`;
}
