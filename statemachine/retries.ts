import { Duration } from 'aws-cdk-lib';
import { Errors, JitterType, type RetryProps } from 'aws-cdk-lib/aws-stepfunctions';
import { ERRORS } from '../core/run/errors.ts';

/** Step Functions applies the first policy that names the error. Every stage is safe to repeat. */
export const RETRIES: RetryProps[] = [
  // A step has failed for good, or the execution does not hold the run's lease.
  { errors: [ERRORS.stepFailed, ERRORS.refused], maxAttempts: 0 },
  // Lambda could not run the function. At most 1 + 2 + 4 + 8 + 16 + 30 + 30 = 91 s, which is less than a node's watchdog
  // waits before it restarts a stopped static pod.
  {
    errors: [
      'Lambda.TooManyRequestsException',
      'Lambda.ServiceException',
      'Lambda.AWSLambdaException',
      'Lambda.SdkClientException',
      'Lambda.ClientExecutionTimeoutException',
    ],
    interval: Duration.seconds(1),
    backoffRate: 2,
    maxDelay: Duration.seconds(30),
    maxAttempts: 7,
    jitterStrategy: JitterType.FULL,
  },
  // The function crashed or timed out, or an AWS call outlasted the SDK's own retries. 2 + 4 + 8 + 16 = 30 s.
  { errors: [Errors.ALL], interval: Duration.seconds(2), backoffRate: 2, maxAttempts: 4 },
];
