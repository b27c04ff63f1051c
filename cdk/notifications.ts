import { Stack } from 'aws-cdk-lib';
import { EventField, type IEventBus, type OnEventOptions, Rule, RuleTargetInput } from 'aws-cdk-lib/aws-events';
import { SnsTopic } from 'aws-cdk-lib/aws-events-targets';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { Topic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { EVENT_SOURCE, STATE_CHANGED, type StateChangedEvent } from '../core/api/state-changes.ts';

/** A rule for runs' changes of state, which the options' pattern may narrow. */
export function stateChangeRule(scope: Construct, id: string, eventBus: IEventBus, options: OnEventOptions) {
  const { target, ...props } = options;
  const rule = new Rule(scope, id, { ...props, eventBus });
  rule.addEventPattern({ source: [EVENT_SOURCE], detailType: [STATE_CHANGED] });
  rule.addTarget(target);
  return rule;
}

const field = (name: keyof StateChangedEvent['detail']) => EventField.fromPath(`$.detail.${name}`);

/** Without the run's message: EventBridge pastes values in unescaped, and drops what a quote or a line break has broken. */
const notice = () =>
  RuleTargetInput.fromMultilineText(
    [
      `replank needs a person: the run on ${field('cluster')} is ${field('state')} (${field('reason')}).`,
      `For the cause and the next command, run: replank status ${field('cluster')}`,
      `Run ${field('runId')}, account ${EventField.account}, ${EventField.region}, ${field('at')}`,
      field('consoleUrl'),
    ].join('\n'),
  );

/** The topic that carries only what needs a person. Alarms go to it too. */
export function notifications(scope: Construct, bus: IEventBus, masterKey?: IKey) {
  const topic = new Topic(scope, 'Topic', { displayName: 'replank', masterKey, enforceSSL: true });
  // A topic with a policy of its own has lost the default one, which is what admits alarms.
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
