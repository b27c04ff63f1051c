import { Duration, Lazy } from 'aws-cdk-lib';
import { EventBus, Rule, type RuleProps, Schedule } from 'aws-cdk-lib/aws-events';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import type { Construct } from 'constructs';
import { once } from 'es-toolkit';
import { GRANTED_MESSAGE, GRANTS_BUS } from '../core/api/grants.ts';
import { EVENT_BUS_ACTIONS } from '../core/api/operator-actions.ts';
import { EXECUTION_ENDED } from '../core/api/queue-message.ts';
import { UPGRADE_REQUESTED } from '../core/api/request.ts';

export const DISPATCH_TIMEOUT = Duration.seconds(20);

/** Creates the path by which requests arrive: the event bus, its rules, and the queue that feeds the dispatcher. */
export function triggers(scope: Construct, dispatch: Lambda, stateMachine: IStateMachine, key?: IKey) {
  const common = {
    fifo: true,
    enforceSSL: true,
    encryption: key ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
    encryptionMasterKey: key,
  };
  const deadLetterQueue = new Queue(scope, 'DeadLetters', { ...common, retentionPeriod: Duration.days(14) });
  const queue = new Queue(scope, 'Requests', {
    ...common,
    // EventBridge gives no deduplication id, and cannot deliver to a FIFO queue without this.
    contentBasedDeduplication: true,
    visibilityTimeout: Duration.seconds(6 * DISPATCH_TIMEOUT.toSeconds()),
    deadLetterQueue: { queue: deadLetterQueue, maxReceiveCount: 5 },
  });

  const bus = new EventBus(scope, 'Bus', { eventBusName: 'replank', kmsKey: key });
  // With a customer managed key, CDK's SqsQueue target would let every rule send to the queue, and not only these.
  const ruleArns: string[] = [];
  const rule = (id: string, messageGroupId: string, props: RuleProps) => {
    const targets = [{ bind: () => ({ arn: queue.queueArn, sqsParameters: { messageGroupId } }) }];
    ruleArns.push(new Rule(scope, id, { ...props, targets }).ruleArn);
  };
  // The message group `orders` carries operator actions, and `sweeps` triggers the dispatcher's reconcile pass.
  // Matches the detail type alone, so that a malformed request reaches the dead-letter queue and does not vanish.
  rule('UpgradeRequested', 'events', { eventBus: bus, eventPattern: { detailType: [UPGRADE_REQUESTED] } });
  // Operator actions have their own message group, so that a request that keeps failing cannot delay an abort.
  rule('Ordered', 'orders', { eventBus: bus, eventPattern: { detailType: [...EVENT_BUS_ACTIONS] } });
  rule('ExecutionEnded', 'sweeps', {
    eventPattern: {
      source: ['aws.states'],
      detailType: [EXECUTION_ENDED],
      detail: {
        stateMachineArn: [stateMachine.stateMachineArn],
        status: ['SUCCEEDED', 'FAILED', 'TIMED_OUT', 'ABORTED'],
      },
    },
  });
  // Step Functions delivers status events on a best-effort basis, so the dispatcher also reconciles each minute.
  rule('Sweep', 'sweeps', { schedule: Schedule.rate(Duration.minutes(1)) });
  // The narrow grants have a bus of their own, since the other obeys an event of any source.
  const grantsBus = once(() => {
    const eventBus = new EventBus(scope, 'GrantsBus', { eventBusName: GRANTS_BUS, kmsKey: key });
    const carrying = (type: unknown) => ({
      eventBus,
      eventPattern: { detailType: [GRANTED_MESSAGE], detail: { 'detail-type': [type] } },
    });
    rule('GrantedRequest', 'granted', carrying(UPGRADE_REQUESTED));
    rule('GrantedAction', 'orders', carrying({ 'anything-but': UPGRADE_REQUESTED }));
    return eventBus;
  });
  queue.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal('events.amazonaws.com')],
      actions: ['sqs:SendMessage'],
      resources: [queue.queueArn],
      conditions: { ArnEquals: { 'aws:SourceArn': Lazy.list({ produce: () => ruleArns }) } },
    }),
  );

  // A reconcile pass may wait ten seconds for a node, so a batch of several could exceed the function's timeout.
  dispatch.addEventSource(new SqsEventSource(queue, { batchSize: 1, reportBatchItemFailures: true }));
  dispatch.addEnvironment('STATE_MACHINE', stateMachine.stateMachineArn);
  dispatch.addEnvironment('DEAD_LETTER_QUEUE', deadLetterQueue.queueUrl);
  dispatch.addEnvironment('BUS', bus.eventBusName);
  return { bus, grantsBus, queue, deadLetterQueue };
}
