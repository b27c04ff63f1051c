/** What carries a request and a run: the queue, the bus, the state machine, the functions, and the way to the cluster's API. */
import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { DescribeExecutionCommand, SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import { APPROVAL_GIVEN, type Message } from '../../../core/api/queue-message.ts';
import { relayNameOf } from '../../../core/api/relay.ts';
import { EVENT_SOURCE } from '../../../core/api/state-changes.ts';
import { CLIENT, environment } from '../../clients/aws/client.ts';
import { enqueue } from '../../clients/aws/queue.ts';
import { attempt, attemptEach, NO_SUCH_NAME, type PermissionCheck } from './attempt.ts';
import { trySecret } from './storage.ts';

const events = new EventBridgeClient(CLIENT);
const lambda = new LambdaClient(CLIENT);
const sfn = new SFNClient(CLIENT);

const tryInvoking = (FunctionName: string) =>
  attempt(
    'lambda:InvokeFunction',
    FunctionName,
    lambda.send(new InvokeCommand({ FunctionName, InvocationType: 'DryRun' })),
  );

/** No rule of replank's matches this event. */
async function putTestEvent() {
  const entry = { EventBusName: environment('BUS'), Source: EVENT_SOURCE, DetailType: 'Doctor Test', Detail: '{}' };
  const { FailedEntryCount, Entries } = await events.send(new PutEventsCommand({ Entries: [entry] }));
  if (FailedEntryCount) throw new Error(`${Entries?.[0]?.ErrorCode}: ${Entries?.[0]?.ErrorMessage}`);
}

/** This message approves nothing. It only has the dispatcher look at the table, as it does each minute. */
function sendTestMessage() {
  const message: Message = { id: crypto.randomUUID(), 'detail-type': APPROVAL_GIVEN };
  return enqueue(environment('QUEUE'), { id: message.id, group: 'sweeps', body: JSON.stringify(message) });
}

export const WORKFLOW_CHECKS = {
  enqueue: () => attempt('sqs:SendMessage', 'the request queue', sendTestMessage()),
  announce: () => attempt('events:PutEvents', 'the bus', putTestEvent()),
  execute() {
    const stateMachineArn = environment('STATE_MACHINE');
    const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${NO_SUCH_NAME}`;
    const start = sfn.send(new StartExecutionCommand({ stateMachineArn, input: 'not JSON' }));
    const describe = sfn.send(new DescribeExecutionCommand({ executionArn }));
    return Promise.all([
      attempt('states:StartExecution', stateMachineArn, start, 'InvalidExecutionInput'),
      attempt('states:DescribeExecution', 'its executions', describe, 'ExecutionDoesNotExist'),
    ]);
  },
  invokeFunctions: (_, { functions }) => attemptEach(functions, tryInvoking),
  kubernetes: ({ cluster, kubeconfigSecret, hasRelay }) =>
    Promise.all([trySecret(kubeconfigSecret), ...(hasRelay ? [tryInvoking(relayNameOf(cluster))] : [])]),
} satisfies Record<string, PermissionCheck>;
