import { DescribeExecutionCommand, type SFNClient } from '@aws-sdk/client-sfn';
import { ignoring } from '../model/errors.ts';
import { hasLapsed } from '../model/lease.ts';
import { hasEnded, type Run } from '../model/run.ts';

/** Whether a run has not ended, although the execution that holds it has. */
export async function hasLostExecution(sfn: SFNClient, run: Run) {
  const { lease } = run;
  if (hasEnded(run) || !lease || lease.handedOver) return false;
  const execution = await sfn
    .send(new DescribeExecutionCommand({ executionArn: lease.execution }))
    .catch(ignoring('ExecutionDoesNotExist'));
  return hasLapsed(lease, execution?.status);
}
