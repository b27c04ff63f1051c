/** Checks the permissions on the queue, the event bus, the state machine, the functions and the cluster's API. */
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { DescribeExecutionCommand, SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import { relayNameOf } from '../../../core/api/relay.ts';
import { CLIENT_CONFIG, environment } from '../../clients/aws/client.ts';
import { putEvent } from '../../clients/aws/events.ts';
import { requestReconcile } from '../../clients/aws/queue.ts';
import { attempt, attemptEach, NO_SUCH_NAME, type PermissionCheck } from './attempt.ts';
import { trySecret } from './storage.ts';

const lambda = new LambdaClient(CLIENT_CONFIG);
const sfn = new SFNClient(CLIENT_CONFIG);

export const tryInvoking = (FunctionName: string) =>
  attempt(
    'lambda:InvokeFunction',
    FunctionName,
    lambda.send(new InvokeCommand({ FunctionName, InvocationType: 'DryRun' })),
  );

export const WORKFLOW_CHECKS = {
  enqueue: () => attempt('sqs:SendMessage', 'the request queue', requestReconcile(crypto.randomUUID())),
  // None of replank's EventBridge rules matches this event.
  publishEvents: () => attempt('events:PutEvents', 'the bus', putEvent('Doctor Test', {})),
  execute() {
    const stateMachineArn = environment('STATE_MACHINE');
    const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${NO_SUCH_NAME}`;
    const start = sfn.send(new StartExecutionCommand({ stateMachineArn, input: 'not JSON' }));
    const describe = sfn.send(new DescribeExecutionCommand({ executionArn }));
    return Promise.all([
      attempt('states:StartExecution', stateMachineArn, start, 'InvalidExecutionInput'),
      attempt('states:DescribeExecution', "the state machine's executions", describe, 'ExecutionDoesNotExist'),
    ]);
  },
  invokeFunctions: (_, { functions }) => attemptEach(functions, tryInvoking),
  kubernetes: ({ cluster, kubeconfigSecret, hasRelay }) =>
    Promise.all([trySecret(kubeconfigSecret), ...(hasRelay ? [tryInvoking(relayNameOf(cluster))] : [])]),
} satisfies Record<string, PermissionCheck>;
