import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import validate from 'asl-validator';
import { App, Stack } from 'aws-cdk-lib';
import { assert, beforeAll, describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { readClustersFile } from '../../../cdk/clusters-file.ts';
import { Replank, type ReplankProps } from '../../../cdk/index.ts';
import { STAGE_NAMES } from '../../../cdk/stages.ts';
import { METRICS } from '../../../core/api/metrics.ts';
import { EVENT_SOURCE, STATE_CHANGED } from '../../../core/api/state-changes.ts';
import { STEPS } from '../../../core/procedures/steps.ts';
import { ERRORS } from '../../../core/run/errors.ts';
import { newRun } from '../../../core/run/new-run.ts';
import { progressOf } from '../../../lambdas/runtime/progress.ts';
import { events } from '../../../local/services/events.ts';
import { synthesize } from '../../../local/synthesis.ts';
import { idIn, Template } from '../../../local/template.ts';
import { scratchFolder } from '../scratch-folder.ts';

const OnError = z.looseObject({ ErrorEquals: z.array(z.string()) });
const State = z.looseObject({
  Type: z.string(),
  Retry: z.array(OnError).default([]),
  Catch: z.array(OnError.extend({ Next: z.string() })).default([]),
  Choices: z.array(z.looseObject({ Variable: z.string(), Next: z.string() })).default([]),
});
const Definition = z.looseObject({ StartAt: z.string(), States: z.record(z.string(), State) });
const Lambda = z.object({
  Description: z.string(),
  Runtime: z.string(),
  Role: z.string(),
  Timeout: z.number(),
  Environment: z.object({ Variables: z.record(z.string(), z.string()) }),
});
const OneOrMore = z.union([z.string().transform((one) => [one]), z.array(z.string())]);
const Statement = z.object({ Action: OneOrMore, Resource: OneOrMore.default([]), Condition: z.unknown().optional() });
const Policy = z.object({
  Roles: z.array(z.string()).default([]),
  PolicyDocument: z.object({ Statement: z.array(Statement) }),
});

const folder = scratchFolder();
const [example] = readClustersFile(fileURLToPath(new URL('../../../clusters.example.yaml', import.meta.url)));
assert(example);

let template: Template;
let assembly: string;
let text: string;
let definition: z.infer<typeof Definition>;

beforeAll(async () => {
  // Bundles go to the temporary folder, and vitest ends this process before they would be removed.
  vi.stubEnv('TMPDIR', folder.path);
  assembly = await synthesize([example], join(folder.path, 'synthesized'));
  template = new Template(assembly, example);
  const [machine] = template.all('AWS::StepFunctions::StateMachine', z.object({ DefinitionString: z.string() }));
  assert(machine);
  text = machine.DefinitionString;
  definition = Definition.parse(JSON.parse(text));
});

function states(type: string) {
  const found = Object.entries(definition.States).filter(([, { Type }]) => Type === type);
  assert.isNotEmpty(found);
  return found.map(([name, state]): typeof state & { name: string } => ({ ...state, name }));
}

const allFunctions = () => template.all('AWS::Lambda::Function', Lambda);
const isRoleCheck = ({ id }: { id: string }) => id.includes('RoleChecks');

/** The stages' own. */
const functions = () =>
  allFunctions()
    .filter((each) => !isRoleCheck(each))
    .map((each) => ({ ...each, stage: each.Description.replace('replank: ', '') }));

const statementsOf = (roleArn: string) =>
  [...template.all('AWS::IAM::Policy', Policy), ...template.all('AWS::IAM::ManagedPolicy', Policy)]
    .filter(({ Roles }) => Roles.includes(idIn(roleArn)))
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);

const allowing = (roleArn: string, action: string) =>
  statementsOf(roleArn).filter(({ Action }) => Action.includes(action));

describe('the state machine', () => {
  it('is valid Amazon States Language', () => {
    const { isValid, errorsText } = validate(JSON.parse(text));
    expect(isValid, errorsText()).toBe(true);
  });

  it('has a task for every kind of step, under its title and run by its stage', () => {
    for (const { title, stage } of Object.values(STEPS)) {
      const task = definition.States[title] ?? definition.States[`Roll back: ${title}`];
      expect(functions().find(({ arn }) => arn === task?.Resource)?.stage, title).toBe(stage);
    }
  });

  it('has no Map, Parallel or Pass, on which engines differ', () => {
    const types = new Set(Object.values(definition.States).map(({ Type }) => Type));
    expect(types).toEqual(new Set(['Task', 'Choice', 'Wait', 'Succeed', 'Fail']));
  });

  it.each([
    ['JSONata', /JSONata|\{%/],
    ['variables', /"Assign"|"\$[A-Za-z]/],
    ['service integrations', /arn:aws:states:::/],
    ["the context's State", /\$\$\.State/],
    ['an explicit ResultPath of "$"', /"ResultPath":"\$"/],
    ['a Cause parsed as JSON', /States\.StringToJson/],
  ])('does without %s', (_, pattern) => {
    expect(pattern.exec(text)?.[0]).toBeUndefined();
  });

  it('calls functions by their plain ARNs, and waits longer than each can run', () => {
    for (const { name, Resource, TimeoutSeconds } of states('Task')) {
      const lambda = functions().find(({ arn }) => arn === Resource);
      assert(lambda, `${name} calls ${Resource}`);
      expect(TimeoutSeconds, name).toBeGreaterThan(lambda.Timeout);
    }
  });

  it('gives every failure a cause, by a plain path', () => {
    for (const { name, CausePath } of states('Fail')) expect(CausePath, name).toMatch(/^\$(\.\w+)+$/);
  });

  it("chooses and waits only on fields that are in every stage's answer", () => {
    const barest = progressOf(
      newRun({
        id: 'id',
        request: { cluster: example.name },
        requestedBy: '',
        intent: {},
        to: '',
        onFailure: 'roll-back',
        settings: example.settings,
      }),
    );
    const always = Object.keys(JSON.parse(JSON.stringify(barest))).map((key) => `$.${key}`);
    for (const { name, Choices, Default } of states('Choice')) {
      for (const { Variable } of Choices) expect(always, name).toContain(Variable);
      expect(Default, name).toBeDefined();
    }
    for (const { name, SecondsPath } of states('Wait')) expect(always, name).toContain(SecondsPath);
    for (const task of states('Task')) expect(task.ResultPath ?? task.OutputPath, task.name).toBeUndefined();
    expect(states('Task').map(({ name }) => name)).toContain(definition.StartAt);
  });

  it('names no state with more than 80 characters', () => {
    expect(Object.keys(definition.States).filter(({ length }) => length > 80)).toEqual([]);
  });

  const retrierOf = ({ Retry }: z.infer<typeof State>, error: string) =>
    Retry.find(({ ErrorEquals }) => ErrorEquals.includes(error) || ErrorEquals.includes('States.ALL'));

  it.each(['Lambda.TooManyRequestsException', 'Lambda.Unknown', 'Sandbox.Timedout'])('retries %s', (error) => {
    for (const task of states('Task')) expect(retrierOf(task, error)?.MaxAttempts, task.name).toBeGreaterThan(1);
  });

  it.each([ERRORS.stepFailed, ERRORS.refused])('never retries %s', (error) => {
    for (const task of states('Task')) expect(retrierOf(task, error)?.MaxAttempts, task.name).toBe(0);
  });

  it('takes the way back from any step that fails, but not for an execution that was refused', () => {
    const outside = ['Accept request', 'Decide how to go on', 'Make way for a newer workflow', STEPS.finish.title];
    for (const { name, Catch } of states('Task').filter((task) => !outside.includes(task.name))) {
      expect(Catch, name).toMatchObject([
        { ErrorEquals: [ERRORS.refused], Next: 'Refused' },
        { ErrorEquals: ['States.ALL'], Next: 'Decide how to go on' },
      ]);
    }
  });
});

describe('the functions', () => {
  it("that check a role are one for each stage's role, and one for the state machine's", () => {
    const machines = template.all('AWS::StepFunctions::StateMachine', z.object({ RoleArn: z.string() }));
    const roles = [...functions().map(({ Role }) => Role), ...machines.map(({ RoleArn }) => RoleArn)];
    expect(
      allFunctions()
        .filter(isRoleCheck)
        .map(({ Role }) => Role),
    ).toEqual(roles);
  });

  it('are one for each stage, on Node 24, each with a role of its own', () => {
    const all = functions();
    expect(all.map(({ stage }) => stage).sort()).toEqual(STAGE_NAMES.toSorted());
    expect(new Set(all.map(({ Runtime }) => Runtime))).toEqual(new Set(['nodejs24.x']));
    expect(new Set(all.map(({ Role }) => Role)).size).toBe(all.length);
  });

  it("are granted no action by wildcard, and none of AWS's managed policies", () => {
    const roles = template.all('AWS::IAM::Role', z.object({ ManagedPolicyArns: z.array(z.string()).default([]) }));
    const actions = roles.flatMap(({ arn }) => statementsOf(arn)).flatMap(({ Action }) => Action);
    expect(actions).toContain('ssm:SendCommand');
    // That one is how AWS writes the two halves of one call, ReEncryptFrom and ReEncryptTo.
    expect(actions.filter((action) => action.includes('*') && action !== 'kms:ReEncrypt*')).toEqual([]);
    expect(roles.flatMap(({ ManagedPolicyArns }) => ManagedPolicyArns)).toEqual([]);
  });

  it("can send their own documents to the cluster's instances, and so not AWS-RunShellScript", () => {
    const prefix = (service: string) => `arn:aws:${service}:${example.region}:${example.account}`;
    const ours = template.all('AWS::SSM::Document', z.object({})).map(({ id }) => id);
    for (const { stage, Role, Environment } of functions()) {
      const own = Object.values(Environment.Variables).filter((value) => ours.includes(value));
      const statements = allowing(Role, 'ssm:SendCommand');
      const unconditional = statements.filter(({ Condition }) => !Condition).flatMap(({ Resource }) => Resource);
      expect(unconditional.sort(), stage).toEqual(own.map((id) => `${prefix('ssm')}:document/${id}`).sort());
      for (const conditional of statements.filter(({ Condition }) => Condition)) {
        expect(conditional, stage).toMatchObject({
          Resource: [`${prefix('ec2')}:instance/*`],
          Condition: { StringEquals: { 'ssm:resourceTag/replank:cluster': [example.name] } },
        });
      }
    }
  });

  it('carry the Kubernetes client only where they may read the kubeconfig, which a rollback does not', () => {
    const stagesWhere = (test: (lambda: ReturnType<typeof functions>[number]) => boolean) =>
      functions()
        .filter(test)
        .map(({ stage }) => stage);
    const carrying = stagesWhere(({ asset }) => readFileSync(join(asset, 'index.mjs'), 'utf8').includes('CoreV1Api'));
    const readsKubeconfig = (role: string) =>
      /secret:replank\/(?!\S*\/flags\/)/.test(
        JSON.stringify(allowing(role, 'secretsmanager:GetSecretValue')).replaceAll('"', ' '),
      );
    expect(carrying).toEqual(stagesWhere(({ Role }) => readsKubeconfig(Role)));
    expect(carrying).toContain('drain');
    for (const stage of ['rollback', 'balancer', 'manifest-swap', 'etcd-upgrade', 'hash-wait', 'scaling', 'finish']) {
      expect(carrying).not.toContain(stage);
    }
  });
});

it('feeds the dispatcher from a FIFO queue that has a FIFO dead-letter queue', () => {
  const queues = template.all(
    'AWS::SQS::Queue',
    z.looseObject({ RedrivePolicy: z.object({ deadLetterTargetArn: z.string() }).optional() }),
  );
  const dispatcher = functions().find(({ stage }) => stage === 'dispatch');
  const requests = queues.find(({ RedrivePolicy }) => RedrivePolicy);
  const deadLetters = queues.find(({ arn }) => arn === requests?.RedrivePolicy?.deadLetterTargetArn);
  assert(dispatcher && requests);

  expect(requests).toMatchObject({ FifoQueue: true, ContentBasedDeduplication: true });
  expect(requests).toMatchObject({ VisibilityTimeout: expect.toSatisfy((seconds) => seconds > dispatcher.Timeout) });
  expect(deadLetters).toMatchObject({ FifoQueue: true });
  expect(template.all('AWS::Lambda::EventSourceMapping', z.looseObject({}))).toMatchObject([
    { EventSourceArn: requests.arn, FunctionName: dispatcher.id, FunctionResponseTypes: ['ReportBatchItemFailures'] },
  ]);
});

it("expires each cluster's snapshots after its retention", () => {
  const [bucket] = template.all(
    'AWS::S3::Bucket',
    z.object({
      LifecycleConfiguration: z.object({ Rules: z.array(z.unknown()) }),
      VersioningConfiguration: z.unknown(),
    }),
  );
  expect(bucket?.VersioningConfiguration).toEqual({ Status: 'Enabled' });
  expect(bucket?.LifecycleConfiguration.Rules).toContainEqual({
    Prefix: `${example.name}/`,
    ExpirationInDays: 30,
    ObjectSizeGreaterThan: 1,
    NoncurrentVersionExpiration: { NoncurrentDays: 7 },
    Status: 'Enabled',
  });
});

describe('what needs a person', () => {
  const Alarm = z.looseObject({ AlarmName: z.string(), AlarmDescription: z.string(), MetricName: z.string() });
  const topic = () => template.all('AWS::SNS::Topic', z.object({}))[0]?.id ?? '';

  it('has alarms that go to the topic, each with its entry in the runbook', () => {
    const runbook = readFileSync(new URL('../../../docs/runbook.md', import.meta.url), 'utf8');
    const alarms = template.all('AWS::CloudWatch::Alarm', Alarm);
    const anchors = alarms.map(({ AlarmDescription }) => /docs\/runbook\.md#([\w-]+)/.exec(AlarmDescription)?.[1]);
    expect(anchors).toEqual(runbook.match(/(?<=^## )replank-.*/gm));
    expect(alarms).toMatchObject(
      [
        { MetricName: METRICS.halted },
        { MetricName: METRICS.suspending },
        { MetricName: METRICS.stalled },
        { MetricName: METRICS.running, ComparisonOperator: 'LessThanThreshold', TreatMissingData: 'breaching' },
        { MetricName: METRICS.backupsOverdue },
        { MetricName: 'ApproximateNumberOfMessagesVisible' },
      ].map((each, index) => ({
        ...each,
        AlarmName: anchors[index],
        AlarmActions: [expect.stringContaining(topic())],
      })),
    );
  });

  it('lets alarms and the rule publish', () => {
    const [policy] = template.all(
      'AWS::SNS::TopicPolicy',
      z.object({ PolicyDocument: z.object({ Statement: z.array(z.looseObject({})) }) }),
    );
    const allowed = policy?.PolicyDocument.Statement.filter(({ Effect }) => Effect === 'Allow');
    expect(allowed?.map(({ Principal }) => Principal)).toEqual([
      { Service: 'cloudwatch.amazonaws.com' },
      { Service: 'events.amazonaws.com' },
    ]);
  });

  it("goes from replank's own events to the topic, and none of those back to the queue", () => {
    const [queued, notices] = [vi.fn(), vi.fn()];
    const bus = events(template, queued);
    bus.onNotification(({ message }) => notices(message));
    const run = { cluster: 'shop', runId: '5c1f', at: '2027-03-24T08:00:21.000Z', consoleUrl: 'https://console.test/' };
    for (const detail of [
      { ...run, state: 'succeeded', reason: 'upgraded', message: '', needsPerson: false },
      { ...run, state: 'halted', reason: 'rollback-failed', message: 'It said:\n"no"', needsPerson: true },
    ]) {
      bus.put({
        EventBusName: 'replank',
        Source: EVENT_SOURCE,
        DetailType: STATE_CHANGED,
        Detail: JSON.stringify(detail),
      });
    }
    bus.close();
    expect(queued).not.toHaveBeenCalled();
    expect(notices).toHaveBeenCalledOnce();
    expect(notices.mock.lastCall?.[0].replaceAll('"', '').split('\n')).toEqual([
      'replank needs a person: the run on shop is halted (rollback-failed).',
      'For the cause and the next command, run: replank status shop',
      `Run 5c1f, account ${example.account}, ${example.region}, 2027-03-24T08:00:21.000Z`,
      'https://console.test/',
    ]);
  });
});

describe('the construct', () => {
  const good = { kubeconfigSecret: 'replank/production' };

  it.each([
    ['a malformed name', { Production: good }, 'clusters.Production: must be a name of up to 40 lower-case'],
    ['no secret', { a: {} }, 'clusters.a.kubeconfigSecret: missing; give the name of a secret'],
    ['a misspelt key', { a: { ...good, targetGroup: [] } }, 'clusters.a.targetGroup: no such key'],
    ['a source without a version', { a: { ...good, binaries: 'https://mirror.test/{name}' } }, 'with {version}'],
    ['a source with a quote', { a: { ...good, binaries: "https://mirror.test/{version}/{name}'" } }, 'binaries: must'],
  ])('refuses props with %s', (_, clusters, message) => {
    const stack = new Stack(new App({ outdir: join(folder.path, 'refused') }));
    expect(() => new Replank(stack, 'Replank', { clusters } as ReplankProps)).toThrow(message);
  });
});
