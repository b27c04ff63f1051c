/** Decides which errors a pool rollout retries, and which fail a node. */
import { EC2ServiceException } from '@aws-sdk/client-ec2';
import { maskText } from '../../../core/policy/masking.ts';
import { messageOf, NotYet, StepFailed } from '../../../core/run/errors.ts';
import { isTransient } from '../../clients/aws/transient.ts';
import { logger } from '../../runtime/lambda.ts';

/**
 * EC2 is eventually consistent, and may deny knowing an instance or a launch template version that it has just made.
 */
const isTooNew = (error: Error) => error instanceof EC2ServiceException && error.name.endsWith('NotFound');

/** Converts any error to NotYet or StepFailed, and logs the errors that replank did not raise itself. */
export function classify(error: unknown, subject: string): NotYet | StepFailed {
  if (error instanceof NotYet || error instanceof StepFailed) return error;
  const message = maskText(error instanceof Error ? `${error.name}: ${error.message}` : messageOf(error));
  if (error instanceof Error && (isTransient(error) || isTooNew(error))) {
    logger.warn('A call failed, and will be tried again', { subject, reason: message });
    return new NotYet(message);
  }
  const stack = error instanceof Error ? maskText(error.stack ?? '') : undefined;
  logger.error('A call failed with an error that a retry will not fix', { subject, reason: message, stack });
  return new StepFailed(message);
}
