/** Sends approvals, failures and successes to Slack, PagerDuty or a topic, each in the form that it shows well. */

import { SecretValue, Stack } from 'aws-cdk-lib';
import {
  ApiDestination,
  Authorization,
  Connection,
  type ConnectionProps,
  EventField,
  HttpParameter,
  type IEventBus,
  type IRuleTarget,
  RuleTargetInput,
} from 'aws-cdk-lib/aws-events';
import { ApiDestination as ApiTarget, SnsTopic } from 'aws-cdk-lib/aws-events-targets';
import { Topic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import type { Notification } from '../core/api/notifications.ts';
import type { Category } from '../core/api/state-changes.ts';
import { field, stateChangeRule } from './notifications.ts';

type TargetFor = (category: Category) => IRuleTarget | IRuleTarget[];

const WORDING: Record<Category, { emoji: string; what: string; command: string }> = {
  approval: { emoji: ':raised_hand:', what: 'waits for a decision', command: 'status' },
  failure: { emoji: ':rotating_light:', what: 'needs a person', command: 'status' },
  success: { emoji: ':white_check_mark:', what: 'has succeeded', command: 'report' },
};

const titleOf = (category: Category) => `replank: the run on ${field('cluster')} ${WORDING[category].what}`;
const commandOf = (category: Category) => `replank ${WORDING[category].command} ${field('cluster')}`;
const details = () =>
  `${field('state')} (${field('reason')}), run ${field('runId')}, account ${EventField.account}, ${EventField.region}`;

function endpoint(scope: Construct, url: string, props: ConnectionProps) {
  const connection = new Connection(scope, 'Connection', props);
  const destination = new ApiDestination(scope, 'Destination', { connection, endpoint: url });
  return (body: object) => new ApiTarget(destination, { event: RuleTargetInput.fromObject(body) });
}

function slack(scope: Construct, { channel, tokenSecret }: NonNullable<Notification['slack']>): TargetFor {
  // The token is a dynamic reference, so the template holds only the secret's name.
  const header = SecretValue.unsafePlainText(`Bearer ${SecretValue.secretsManager(tokenSecret).unsafeUnwrap()}`);
  const post = endpoint(scope, 'https://slack.com/api/chat.postMessage', {
    authorization: Authorization.apiKey('Authorization', header),
  });
  return (category) =>
    post({
      channel,
      text: titleOf(category),
      blocks: [
        { type: 'header', text: { type: 'plain_text', text: `${WORDING[category].emoji} ${titleOf(category)}` } },
        {
          type: 'section',
          text: { type: 'mrkdwn', text: `${field('summary')} Next: \`${commandOf(category)}\`` },
          accessory: {
            type: 'button',
            text: { type: 'plain_text', text: 'Open the console' },
            url: field('consoleUrl'),
          },
        },
        { type: 'context', elements: [{ type: 'plain_text', text: details() }] },
      ],
    });
}

function pagerDuty(scope: Construct, { routingKeySecret, isEu }: NonNullable<Notification['pagerDuty']>): TargetFor {
  const key = SecretValue.secretsManager(routingKeySecret);
  // PagerDuty reads the key from the body. EventBridge insists on a header too.
  const post = endpoint(scope, `https://events.${isEu ? 'eu.' : ''}pagerduty.com/v2/enqueue`, {
    authorization: Authorization.apiKey('X-Routing-Key', key),
    bodyParameters: { routing_key: HttpParameter.fromSecret(key) },
  });
  // With one key for both, a failure would join an approval's open incident, and page nobody.
  const keyOf = (category: Category) =>
    `replank/${EventField.account}/${EventField.region}/${field('cluster')}/${category}`;
  return (category) =>
    category === 'success'
      ? (['approval', 'failure'] as const).map((open) => post({ event_action: 'resolve', dedup_key: keyOf(open) }))
      : post({
          event_action: 'trigger',
          dedup_key: keyOf(category),
          payload: {
            summary: `${titleOf(category)}. ${field('summary')}`,
            source: field('cluster'),
            severity: category === 'failure' ? 'error' : 'info',
            timestamp: field('at'),
            class: field('reason'),
            custom_details: { run: details(), next: commandOf(category) },
          },
          links: [{ href: field('consoleUrl'), text: 'The execution in the Step Functions console' }],
        });
}

function topic(scope: Construct, name: string): TargetFor {
  const found = Topic.fromTopicArn(scope, 'Topic', Stack.of(scope).formatArn({ service: 'sns', resource: name }));
  return (category) => {
    const lines = [
      `${titleOf(category)}.`,
      field('summary'),
      `Next: ${commandOf(category)}`,
      details(),
      field('consoleUrl'),
    ];
    // A role needs no statement in the topic's own policy, which replank does not manage.
    return new SnsTopic(found, {
      message: RuleTargetInput.fromMultilineText(lines.join('\n')),
      authorizeUsingRole: true,
    });
  };
}

export function sendNotifications(scope: Construct, bus: IEventBus, notification: Notification) {
  const targetFor = notification.slack
    ? slack(scope, notification.slack)
    : notification.pagerDuty
      ? pagerDuty(scope, notification.pagerDuty)
      : topic(scope, notification.topic ?? '');
  for (const category of new Set(notification.events)) {
    const rule = stateChangeRule(scope, category, bus, { eventPattern: { detail: { category: [category] } } });
    for (const target of [targetFor(category)].flat()) rule.addTarget(target);
  }
}
