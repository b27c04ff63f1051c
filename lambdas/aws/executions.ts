import { DescribeExecutionCommand, type SFNClient } from '@aws-sdk/client-sfn';
import { ignoring } from '../model/errors.ts';

export async function isRunning(sfn: SFNClient, executionArn: string) {
  const execution = await sfn
    .send(new DescribeExecutionCommand({ executionArn }))
    .catch(ignoring('ExecutionDoesNotExist'));
  return execution?.status === 'RUNNING';
}
