import { Stack } from 'aws-cdk-lib';
import { EventField, type IEventBus, type OnEventOptions, Rule, RuleTargetInput } from 'aws-cdk-lib/aws-events';
import { SnsTopic } from 'aws-cdk-lib/aws-events-targets';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { Topic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { EVENT_SOURCE, STATE_CHANGED, type StateChangedEvent } from '../core/api/state-changes.ts';

/** An EventBridge rule that matches every change of a run's state. `options.eventPattern` narrows it. */
export function stateChangeRule(scope: Construct, id: string, eventBus: IEventBus, options: OnEventOptions) {
  const { target, ...props } = options;
  const rule = new Rule(scope, id, { ...props, eventBus });
  rule.addEventPattern({ source: [EVENT_SOURCE], detailType: [STATE_CHANGED] });
  rule.addTarget(target);
  return rule;
}

export const field = (name: keyof StateChangedEvent['detail']) => EventField.fromPath(`$.detail.${name}`);

/** Omits the run's message: EventBridge inserts values unescaped, and drops a notification that becomes invalid. */
const notice = () =>
  RuleTargetInput.fromMultilineText(
    [
      `replank needs a person: the run on ${field('cluster')} is ${field('state')} (${field('reason')}).`,
      `For the cause and the next command, run: replank status ${field('cluster')}`,
      `Run ${field('runId')}, account ${EventField.account}, ${EventField.region}, ${field('at')}`,
      field('consoleUrl'),
    ].join('\n'),
  );

/** Creates the SNS topic for runs that need a person. The alarms publish to the same topic. */
export function notifications(scope: Construct, bus: IEventBus, masterKey?: IKey) {
  const topic = new Topic(scope, 'Topic', { displayName: 'replank', masterKey, enforceSSL: true });
  // A custom topic policy replaces the default policy, which is what allows CloudWatch alarms to publish.
  topic.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
      actions: ['sns:Publish'],
      resources: [topic.topicArn],
      conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } },
    }),
  );
  stateChangeRule(scope, 'NeedsPerson', bus, {
    eventPattern: { detail: { needsPerson: [true] } },
    target: new SnsTopic(topic, { message: notice() }),
  });
  return topic;
}
