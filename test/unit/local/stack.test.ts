import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import {
  DescribeExecutionCommand,
  ListExecutionsCommand,
  ListStateMachinesCommand,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { GetParameterCommand, SendCommandCommand, SSMClient } from '@aws-sdk/client-ssm';
import { afterAll, assert, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { stringify } from 'yaml';
import { type ClusterEntry, readClustersFile } from '../../../cdk/clusters-file.ts';
import { DEPLOYMENT_PARAMETER, Deployment } from '../../../core/api/cluster-settings.ts';
import { runIdOf, UPGRADE_REQUESTED } from '../../../core/api/request.ts';
import { hasEnded } from '../../../core/run/run.ts';
import { Runs } from '../../../lambdas/clients/store/runs.ts';
import { Table } from '../../../lambdas/clients/store/table.ts';
import { openLocal, stateFolderOf } from '../../../local/open.ts';
import { commandLine } from '../cli/command-line.ts';
import { onLoopback } from '../loopback.ts';
import { scratchFolder } from '../scratch-folder.ts';

const REQUEST = { cluster: 'nowhere', to: 'v1.34.3' };
const TOKEN = 'token-of-no-cluster';

const folder = scratchFolder();
let apiAnswers: boolean;
let api: Awaited<ReturnType<typeof onLoopback>>;
let cluster: ClusterEntry;
let stack: Awaited<ReturnType<typeof openLocal>>;
let deployment: Deployment;
let runs: Runs;
let sfn: SFNClient;
let stateMachineArn: string | undefined;

function describeCluster(server: string) {
  folder.write(
    'kubeconfig',
    stringify({
      'current-context': 'only',
      contexts: [{ name: 'only', context: { cluster: 'only', user: 'only' } }],
      clusters: [{ name: 'only', cluster: { server, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'only', user: { token: TOKEN } }],
    }),
  );
  const local = { kubeconfig: 'kubeconfig', nodeCommand: ['false'], addresses: ['127.0.0.1'] };
  const nowhere = { account: '123456789012', region: 'us-east-1', kubeconfigSecret: 'replank/nowhere', local };
  const [entry] = readClustersFile(folder.write('clusters.yaml', stringify({ clusters: { nowhere } })));
  assert(entry);
  return entry;
}

beforeAll(async () => {
  // Bundles go to the temporary folder, and vitest ends this process before they would be removed.
  vi.stubEnv('TMPDIR', folder.path);
  // It turns every credential away, so a run gets as far as its plan and ends there.
  api = await onLoopback(
    createServer((_, response) => {
      if (apiAnswers) response.writeHead(401, { 'Content-Type': 'application/json' }).end('{"message":"Unauthorized"}');
    }),
  );
  cluster = describeCluster(api.url);
  stack = await openLocal(cluster);
  const { Parameter } = await new SSMClient(stack.config).send(new GetParameterCommand({ Name: DEPLOYMENT_PARAMETER }));
  deployment = Deployment.parse(JSON.parse(Parameter?.Value ?? ''));
  runs = new Runs(new Table(deployment.table, stack.config));
  sfn = new SFNClient(stack.config);
  stateMachineArn = (await sfn.send(new ListStateMachinesCommand())).stateMachines?.[0]?.stateMachineArn;
});

beforeEach(() => {
  apiAnswers = true;
});

afterAll(async () => {
  await stack?.close();
  await api?.close();
});

const until = <T>(look: () => Promise<T | false | undefined>) =>
  vi.waitUntil(look, { timeout: 110_000, interval: 200 });

const endOfRun = (requestId: string) =>
  until(async () => {
    const run = await runs.find(runIdOf(REQUEST.cluster, requestId));
    return run && hasEnded(run) && run;
  });

async function putEvent(detail: object, DetailType = UPGRADE_REQUESTED) {
  const entry = { EventBusName: 'replank', Source: 'test', DetailType };
  const { Entries } = await new EventBridgeClient(stack.config).send(
    new PutEventsCommand({ Entries: [{ ...entry, Detail: JSON.stringify(detail) }] }),
  );
  return Entries?.[0]?.EventId ?? '';
}

const enqueue = (MessageBody: string) =>
  new SQSClient(stack.config).send(
    new SendMessageCommand({
      QueueUrl: deployment.queueUrl,
      MessageBody,
      MessageGroupId: 'events',
      MessageDeduplicationId: crypto.randomUUID(),
    }),
  );

const countExecutions = async () =>
  (await sfn.send(new ListExecutionsCommand({ stateMachineArn }))).executions?.length ?? 0;

function deadLetters(): unknown[] {
  const file = join(stateFolderOf(cluster), 'dead-letters.jsonl');
  const lines = existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
  return lines.map((line) => JSON.parse(line));
}

/** What some messages led to. The queue is in order, so all are dealt with once a good one behind them has run. */
async function effectOf(send: () => Promise<unknown>) {
  const before = { executions: await countExecutions(), deadLetters: deadLetters().length };
  await send();
  await endOfRun(await putEvent({ ...REQUEST, planOnly: true }));
  return {
    started: (await countExecutions()) - before.executions - 1,
    deadLetters: deadLetters().slice(before.deadLetters),
  };
}

const letter = (reason: RegExp, body: string) => ({
  reason: expect.stringMatching(reason),
  body: expect.stringContaining(body),
});

describe('an event', () => {
  it('starts a run, by way of the bus, the queue and the dispatcher', async () => {
    const run = await endOfRun(await putEvent(REQUEST));
    expect(run).toMatchObject({ request: REQUEST, state: 'blocked' });
    expect(run.outcome?.message).toMatch(/: 401 .*`replank doctor nowhere`.*Nothing was changed\.$/s);
  });

  it('says in words why the API server turned its run away', async () => {
    expect((await endOfRun(await putEvent(REQUEST))).outcome?.message).toContain('401 Unauthorized');
  });

  it('starts one run however often it is delivered, during that run or after it', async () => {
    const event = JSON.stringify({ id: 'repeated', 'detail-type': UPGRADE_REQUESTED, detail: REQUEST });
    const effect = await effectOf(async () => {
      await enqueue(event);
      await enqueue(event);
      await endOfRun('repeated');
      await enqueue(event);
    });
    expect(effect).toEqual({ started: 1, deadLetters: [] });
  });

  it('is known by the id in its detail, which another request may not reuse', async () => {
    const effect = await effectOf(async () => {
      await putEvent({ ...REQUEST, id: 'change-7' });
      await putEvent({ ...REQUEST, id: 'change-7' });
      await putEvent({ ...REQUEST, id: 'change-7', to: 'v1.34.4' });
      await endOfRun('change-7');
    });
    expect(effect).toEqual({ started: 1, deadLetters: [letter(/used for another request.*new id/, 'v1.34.4')] });
  });

  it('that can never succeed is set aside with its reason, and does not hold up the next', async () => {
    const effect = await effectOf(async () => {
      await putEvent({ ...REQUEST, to: 'latest' });
      await putEvent({ ...REQUEST, cluster: 'elsewhere' });
      await enqueue('upgrade, please');
    });
    expect(effect).toEqual({
      started: 0,
      deadLetters: [
        letter(/detail\.to: "latest" is not a Kubernetes version/, 'latest'),
        letter(/no cluster "elsewhere".*add it to clusters\.yaml/, 'elsewhere'),
        letter(/not JSON/, 'upgrade, please'),
      ],
    });
  });
});

describe('an order that comes as an event', () => {
  it('is journalled once with its source and its answer, and set aside if it is refused', async () => {
    const run = await endOfRun(await putEvent(REQUEST));
    let id = '';
    const effect = await effectOf(async () => {
      id = await putEvent({ cluster: 'nowhere', reason: 'slow checkout' }, 'Pause Requested');
      await enqueue(JSON.stringify({ id, 'detail-type': 'Pause Requested', detail: { cluster: 'nowhere' } }));
      await putEvent({ cluster: 'nowhere', runId: '../other' }, 'Abort Requested');
    });
    const refusal = /has ended as blocked, so there is nothing to pause/;
    expect(effect).toEqual({
      started: 0,
      deadLetters: [letter(refusal, id), letter(refusal, id), letter(/runId: must be an id of 16 hex digits/, 'other')],
    });
    expect(await runs.journalOf('nowhere').actions()).toMatchObject([
      { id, runId: run.id, verb: 'pause', source: 'test', reason: 'slow checkout' },
    ]);
  });

  it('is never a restore', async () => {
    const detail = { cluster: 'nowhere', runId: '0123456789abcdef' };
    expect(await effectOf(() => putEvent(detail, 'Restore Requested'))).toEqual({ started: 0, deadLetters: [] });
  });
});

describe('an execution started directly', () => {
  async function execute(input: unknown) {
    const { executionArn } = await sfn.send(
      new StartExecutionCommand({ stateMachineArn, input: JSON.stringify(input) }),
    );
    return until(async () => {
      const execution = await sfn.send(new DescribeExecutionCommand({ executionArn }));
      return execution.status !== 'RUNNING' && execution;
    });
  }

  it("becomes the cluster's latest run, and ends as that does", async () => {
    const { executionArn, status, cause } = await execute(REQUEST);
    expect(await runs.lastOf(REQUEST.cluster)).toMatchObject({ lease: { execution: executionArn }, state: 'blocked' });
    expect({ status, cause }).toEqual({ status: 'FAILED', cause: expect.stringContaining('Nothing was changed.') });
  });

  it.each([
    ['no version', { cluster: 'nowhere' }, /to: missing; give a version such as v1\.34\.3.*It should look like/],
    ['a misspelt key', { ...REQUEST, planonly: true }, /planonly: no such key/],
    ['an unknown cluster', { ...REQUEST, cluster: 'elsewhere' }, /no cluster "elsewhere"\. Check the name/],
  ])('fails on an input with %s, and says so', async (_, input, cause) => {
    expect(await execute(input)).toMatchObject({ status: 'FAILED', cause: expect.stringMatching(cause) });
  });
});

describe('a command that joins the running stack', () => {
  const replank = (...words: string[]) => commandLine(...words, '--local', '--clusters', cluster.file, '-o', 'json');

  it('reports a blocked run with exit code 3, and finds it again in the status', async () => {
    const applied = await replank('apply', 'nowhere', '--to', '1.34.3', '--yes');
    const { runId, state } = JSON.parse(applied.stdout);
    expect([applied.exitCode, state]).toEqual([3, 'blocked']);
    expect(applied.stderr).toContain(`Run ${runId}: nowhere to v1.34.3`);
    expect(JSON.parse((await replank('status', 'nowhere')).stdout)).toMatchObject({ runId, state });
  });

  it('gives up on an API server that accepts the connection and never answers', async () => {
    apiAnswers = false;
    const { exitCode, stdout } = await replank('plan', 'nowhere', '--to', 'v1.34.3');
    expect(exitCode).toBe(3);
    expect(JSON.parse(stdout).findings).toMatchObject([
      {
        code: 'api-unreachable',
        severity: 'blocker',
        message: expect.stringContaining(`${api.url}: no answer within`),
      },
    ]);
  });
});

describe('the endpoint', () => {
  it('refuses any credential but its own, for the workflow and for the table', async () => {
    const config = { ...stack.config, credentials: { accessKeyId: 'another', secretAccessKey: 'local' } };
    const refusal = { name: 'UnrecognizedClientException' };
    const start = new StartExecutionCommand({ stateMachineArn, input: JSON.stringify(REQUEST) });
    await expect(new SFNClient(config).send(start)).rejects.toMatchObject(refusal);
    await expect(new DynamoDBClient(config).send(new ListTablesCommand())).rejects.toMatchObject(refusal);
  });

  it("runs no document but the stack's own", async () => {
    const command = { DocumentName: 'AWS-RunShellScript', InstanceIds: ['i-0'], Parameters: { commands: ['true'] } };
    await expect(new SSMClient(stack.config).send(new SendCommandCommand(command))).rejects.toMatchObject({
      name: 'InvalidDocument',
    });
  });
});

it("keeps the cluster's credential out of the functions' log", async () => {
  const { id } = await endOfRun(await putEvent(REQUEST));
  const log = await until(async () => {
    const text = readFileSync(join(stateFolderOf(cluster), 'functions.log'), 'utf8');
    return text.split('\n').some((line) => line.includes(id) && line.includes('Done: Plan')) && text;
  });
  expect(log).not.toContain(TOKEN);
});
