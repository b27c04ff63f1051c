import { DescribeExecutionCommand, type SFNClient } from '@aws-sdk/client-sfn';
import { ignoring } from '../../../core/run/errors.ts';
import { hasLapsed } from '../../../core/run/lease.ts';
import { hasEnded, type Run } from '../../../core/run/run.ts';

/** Whether the run is unfinished although the Step Functions execution that holds its lease has ended. */
export async function hasLostExecution(sfn: SFNClient, run: Run) {
  const { lease } = run;
  if (hasEnded(run) || !lease || lease.handedOver) return false;
  const execution = await sfn
    .send(new DescribeExecutionCommand({ executionArn: lease.execution }))
    .catch(ignoring('ExecutionDoesNotExist'));
  return hasLapsed(lease, execution?.status);
}
