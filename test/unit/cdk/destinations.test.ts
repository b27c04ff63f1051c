/** What Slack, PagerDuty and a topic are sent, by the synthesized rules and the local model of EventBridge. */
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { Template as Assertions } from 'aws-cdk-lib/assertions';
import { AwsSolutionsChecks } from 'cdk-nag';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { readWholeFile } from '../../../cdk/clusters-file.ts';
import { addStacks } from '../../../cdk/stacks.ts';
import { categoryOf, summaryOf } from '../../../core/api/notifications.ts';
import { inputFor, matches, Rule } from '../../../local/services/event-rules.ts';
import { Template } from '../../../local/template.ts';
import { scratchFolder } from '../scratch-folder.ts';

const folder = scratchFolder();
const place = { account: '123456789012', region: 'eu-west-1' };
const read = (deployment: object, account = place.account) =>
  readWholeFile(
    folder.write(
      'clusters.yaml',
      stringify({ deployment, clusters: { shop: { ...place, account, kubeconfigSecret: 'shop' } } }),
    ),
  );

const { entries, deployment } = read({
  tags: { team: 'platform' },
  notifications: [
    { events: ['approval'], slack: { channel: 'C123', tokenSecret: 'replank/slack' } },
    { events: ['failure', 'success'], pagerDuty: { routingKeySecret: 'replank/pagerduty' } },
    { events: ['success'], topic: 'releases' },
  ],
});
const app = new App({
  outdir: join(folder.path, 'out'),
  context: { '@aws-cdk/core:validateAgainstDefaultRules': true },
});
const [stack] = addStacks(app, entries, deployment);
const assertions = Assertions.fromStack(stack);
const rules = new Template(app.outdir, place)
  .all('AWS::Events::Rule', Rule)
  .filter(({ id }) => id.includes('Notification'));

function sentFor(state, reason, message = 'It said "no" to <!channel> & *all*\\ \t\nMore') {
  const change = { state, reason, message };
  const run = { cluster: 'shop', runId: '5c1f', at: '2027-03-24T08:00:21.000Z', consoleUrl: 'https://console.test/' };
  const detail = { ...run, ...change, category: categoryOf(change), summary: summaryOf(change) };
  const event = { ...place, source: 'replank', 'detail-type': 'Run State Changed', detail };
  return rules
    .filter(({ EventPattern }) => matches(EventPattern, event))
    .flatMap(({ Targets }) => Targets.map((target) => inputFor(target, event)));
}

it("sends an approval to Slack alone, as valid JSON in which a cluster's words are not markup", () => {
  const [message, ...others] = sentFor('parked', 'awaiting-approval').map((text) => JSON.parse(text));
  expect([message.channel, message.text, others]).toEqual([
    'C123',
    'replank: the run on shop waits for a decision',
    [],
  ]);
  expect(message.blocks[1].text.text).toMatch(/^It said 'no' to +channel +all +Next: `replank status shop`$/);
});

it('opens an incident for a failure, which the next success resolves', () => {
  const [trigger, ...others] = sentFor('rolled-back', 'step-failed', 'The new etcd failed.').map((text) =>
    JSON.parse(text),
  );
  expect([trigger, others]).toMatchObject([
    {
      event_action: 'trigger',
      payload: { summary: 'replank: the run on shop needs a person. The new etcd failed.', severity: 'error' },
    },
    [],
  ]);
  const [, resolve, notice] = sentFor('succeeded', 'upgraded', 'shop is at v1.34.3.');
  expect(JSON.parse(resolve)).toEqual({ event_action: 'resolve', dedup_key: trigger.dedup_key });
  expect(notice).toContain('the run on shop has succeeded');
});

it.each([
  ['succeeded', 'up-to-date'],
  ['parked', 'window-closed'],
  ['rolled-back', 'rollback-ordered'],
  ['running', 'started'],
])('tells nobody of %s (%s)', (state, reason) => expect(sentFor(state, reason)).toEqual([]));

it("keeps tokens out of the template, and has no finding of cdk-nag's", () => {
  const connections = JSON.stringify(assertions.findResources('AWS::Events::Connection'));
  expect(connections).toContain('Bearer {{resolve:secretsmanager:replank/slack:');
  expect(new AwsSolutionsChecks().validateScope(app).violations).toEqual([]);
});

it("gives the user's tags to what holds data or runs code", () => {
  for (const type of [
    'DynamoDB::Table',
    'S3::Bucket',
    'Lambda::Function',
    'IAM::Role',
    'SQS::Queue',
    'StepFunctions::StateMachine',
  ])
    for (const { Properties } of Object.values(assertions.findResources(`AWS::${type}`)))
      expect(Properties.Tags, type).toContainEqual({ Key: 'team', Value: 'platform' });
});

it.each([
  [{ notifications: [{ events: ['failure'] }] }, undefined, 'must have exactly one of'],
  [{ tags: { 'replank:cluster': 'shop' } }, undefined, 'neither aws: nor replank:'],
  [{}, '000000000000', 'clusters.shop.account: is a placeholder'],
])('refuses %j in the account %s', (options, account, message) =>
  expect(() => read(options, account)).toThrow(message),
);
