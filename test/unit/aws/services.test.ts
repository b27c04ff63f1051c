/** Tests the handlers against the local Run Command, SQS and EventBridge, and those services against AWS's documentation. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { describe, expect, it, vi } from 'vitest';
import { StepFailed } from '../../../core/run/errors.ts';
import { enqueue } from '../../../lambdas/clients/aws/queue.ts';
import { onlineAmong, send, watch } from '../../../lambdas/clients/run-command/ssm.ts';
import { snapshot } from '../../../lambdas/cluster/snapshot.ts';
import type { StepContext } from '../../../lambdas/runtime/step.ts';
import { serveJson } from '../../../local/endpoint.ts';
import { ServiceError } from '../../../local/service-error.ts';
import { events } from '../../../local/services/events.ts';
import { queues } from '../../../local/services/queues.ts';
import { runCommand } from '../../../local/services/run-command.ts';
import { Template } from '../../../local/template.ts';
import { documentVariable } from '../../../ssm/operations.ts';
import { scratchFolder } from '../scratch-folder.ts';
import { handlersEndpoint } from './endpoint.ts';

vi.mock('../../../lambdas/control-plane/context.ts', async (original) => ({
  ...(await original<object>()),
  loadControlPlane: async (context: object) => context,
}));

const answerWith = await handlersEndpoint();
const folder = scratchFolder();

const Resources = {
  Document: {
    Type: 'AWS::SSM::Document',
    Properties: {
      Content: {
        parameters: { RUN: { allowedPattern: '^.*$' } },
        mainSteps: [{ name: 'inspect', inputs: { timeoutSeconds: '120', runCommand: ['true'] } }],
      },
    },
  },
  Letters: { Type: 'AWS::SQS::Queue' },
  Rule: {
    Type: 'AWS::Events::Rule',
    Properties: {
      EventPattern: { detail: { needsPerson: [true] } },
      Targets: [
        {
          Arn: 'arn:aws:sns:us-east-1:000000000000:People',
          InputTransformer: { InputPathsMap: { name: '$.detail.cluster' }, InputTemplate: '"<name> needs you"' },
        },
      ],
    },
  },
};
folder.write('stack.template.json', JSON.stringify({ Resources }));
const template = new Template(folder.path, { account: '000000000000', region: 'us-east-1' });
vi.stubEnv(documentVariable('inspect'), 'Document');

describe('Run Command', () => {
  function nodesThatAnswer(stdout: string) {
    const service = runCommand(template, async (id) => ({
      exitCode: id === 'i-0' ? undefined : 0,
      stdout,
      stderr: '',
    }));
    answerWith(serveJson(service));
    return service;
  }
  const outcome = async (ms: number) =>
    watch('i-1', (await send('i-1', 'inspect', { RUN: 'a' })) ?? '', Date.now() + ms);

  it('treats a command that SSM does not list yet as running, and truncated output as a failure', async () => {
    nodesThatAnswer('x'.repeat(30_000));
    expect(await outcome(0)).toEqual({ state: 'running', isDelivered: false });
    expect(await outcome(60_000)).toEqual({ state: 'failed', error: expect.stringContaining('cut at') });
  });

  it('recognizes truncated output, although it has fewer characters than bytes', async () => {
    nodesThatAnswer('é'.repeat(13_000));
    expect(await outcome(60_000)).toEqual({ state: 'failed', error: expect.stringContaining('cut at') });
  });

  it.each([
    [1, { state: 'failed', error: 'No space left' }],
    [137, { state: 'lost', status: 'TimedOut: No space left' }],
  ])("quotes a script that ended with %i, without the agent's own line", async (exitCode, expected) => {
    const result = { stdout: '', stderr: 'No space left\n' };
    answerWith(
      serveJson(runCommand(template, async (_, { source }) => ({ ...result, exitCode: source ? exitCode : 0 }))),
    );
    expect(await outcome(60_000)).toEqual(expected);
  });

  it('finds the connected agents among more than a page, and sends nothing to a disconnected agent', async () => {
    nodesThatAnswer('');
    expect((await onlineAmong(Array.from({ length: 120 }, (_, index) => `i-${index}`))).size).toBe(119);
    expect(await send('i-0', 'inspect', { RUN: 'a' })).toBeUndefined();
  });

  it('treats the command of a terminated instance as lost', async () => {
    const GetCommandInvocation = () => Promise.reject(new ServiceError('InvalidInstanceId', 'It is terminated'));
    answerWith(serveJson({ ...nodesThatAnswer(''), GetCommandInvocation }));
    expect(await outcome(0)).toMatchObject({ state: 'lost' });
  });

  it('does not try again with parameters that are too long', async () => {
    nodesThatAnswer('');
    const sent = send('i-1', 'inspect', { RUN: 'a', CONFIG: 'x'.repeat(66_000) });
    await expect(sent).rejects.toMatchObject({ name: 'StepFailed', message: expect.stringContaining('64 KB') });
  });
});

describe('SQS', () => {
  function deadLetters(name: string) {
    const [file, clock] = [join(folder.path, name), { now: 0 }];
    answerWith(
      serveJson(
        queues(
          template,
          async () => undefined,
          file,
          () => clock.now,
        ).actions,
      ),
    );
    const post = (more = {}) => enqueue('http://127.0.0.1/0/Letters', { id: 'a', group: 'a', body: '{}', ...more });
    const kept = () =>
      readFileSync(file, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    return { post, kept, clock };
  }

  it('drops a repeated id for five minutes', async () => {
    const { post, kept, clock } = deadLetters('repeats');
    for (clock.now of [0, 299_000, 301_000]) await post({ body: String(clock.now) });
    expect(kept()).toEqual([{ body: '0' }, { body: '301000' }]);
  });

  it('refuses control characters, and gets none from a reason that quotes them or is cut within an emoji', async () => {
    const { post, kept } = deadLetters('characters');
    await expect(post({ body: '\0' })).rejects.toMatchObject({ name: 'InvalidMessageContents' });
    await post({ reason: `\0${'😀'.repeat(1000)}` });
    expect(kept()).toEqual([{ body: '{}', reason: `\ufffd${'😀'.repeat(999)}\ufffd` }]);
  });
});

it("EventBridge fails entries one by one, and gives a topic a rule's text", async () => {
  const bus = events(template, () => {});
  answerWith(serveJson(bus.actions));
  const heard: string[] = [];
  bus.onNotification(({ message }) => heard.push(message));
  const entry = (detail: unknown, Source = 'test') => ({ Source, DetailType: 'Test', Detail: JSON.stringify(detail) });
  const { Entries } = await new EventBridge({}).putEvents({
    Entries: [
      entry({ cluster: 'a', needsPerson: true }),
      entry({ cluster: 'b', needsPerson: 'true' }),
      entry('text'),
      entry({}, 'aws.states'),
    ],
  });
  expect([heard, Entries?.map(({ ErrorCode }) => ErrorCode)]).toEqual([
    ['"a needs you"'],
    [undefined, undefined, 'MalformedDetail', 'NotAuthorizedForSourceException'],
  ]);
});

it('a snapshot that S3 would not take in one upload is refused with its size', async () => {
  const context = {
    node: { name: 'cp1', controlPlane: { etcd: {} } },
    hosts: { run: async () => ({ bytes: 6 * 2 ** 30 }) },
  };
  const taken = snapshot(context as unknown as StepContext);
  await expect(taken).rejects.toThrow(StepFailed);
  await expect(taken).rejects.toThrow('6.0 GiB');
});
