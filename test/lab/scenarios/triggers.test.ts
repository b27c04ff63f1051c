import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { SFN } from '@aws-sdk/client-sfn';
import { SQS } from '@aws-sdk/client-sqs';
import { SSM } from '@aws-sdk/client-ssm';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { onHub } from '../commands.ts';
import { down } from '../down.ts';
import { STATE, TO } from '../layout.ts';
import { allAt, nodeStates, runningVersions } from '../probes/cluster.ts';
import { status } from '../probes/replank.ts';
import { tunnelTo } from '../probes/tunnel.ts';
import { typescript } from '../servers/start.ts';
import { up } from '../up.ts';

let etcd: Awaited<ReturnType<typeof up>>;
let host: ReturnType<typeof onHub>;
let config: object;

async function executions() {
  const { executions = [] } = await new SFN(config).listExecutions({ stateMachineArn: '' });
  return executions.map((each) => each.status);
}
const untilExecutions = async (count: number) => {
  const ended = async () => (await executions()).filter((each) => each !== 'RUNNING').length;
  await expect.poll(ended, { timeout: 600_000, interval: 2000 }).toBeGreaterThanOrEqual(count);
  return executions();
};

beforeAll(async () => {
  etcd = await up({ controlPlanes: 1, workers: 0 });
  host = onHub(typescript(new URL('../probes/host-stack.ts', import.meta.url)));
  const inside = JSON.parse(String(await once(host.stdout ?? process.stdin, 'data')));
  config = { ...inside, endpoint: `http://127.0.0.1:${await tunnelTo('127.0.0.1', new URL(inside.endpoint).port)}` };
});
afterAll(async () => {
  host.stdin?.end();
  await host;
  await down();
});

test('an event starts a run, the same event again starts none, and a malformed one before it is set aside', async () => {
  const detail = { cluster: 'lab', to: 'v1.34.0' };
  const entry = (value: object) => ({
    EventBusName: 'replank',
    Source: 'test',
    DetailType: 'Upgrade Requested',
    Detail: JSON.stringify(value),
  });
  const { Entries = [] } = await new EventBridge(config).putEvents({
    Entries: [entry({ cluster: 'lab', to: 'latest' }), entry(detail)],
  });

  // As EventBridge does when it delivers twice: the same event, id and all. Once during the run, and once after it.
  const { Parameter } = await new SSM(config).getParameter({ Name: '/replank/deployment' });
  const redeliver = () =>
    new SQS(config).sendMessage({
      QueueUrl: JSON.parse(Parameter?.Value ?? '').queueUrl,
      MessageGroupId: 'events',
      MessageBody: JSON.stringify({ id: Entries[1]?.EventId, 'detail-type': 'Upgrade Requested', detail }),
    });
  await redeliver();
  await untilExecutions(1);
  await redeliver();

  expect(await status()).toMatchObject({ state: 'succeeded', to: 'v1.34.0' });
  expect(await executions()).toEqual(['SUCCEEDED']);
  expect(await runningVersions('cp1')).toEqual(allAt('v1.34.0', etcd.newerEtcd));
  const deadLetters = readFileSync(`${STATE}/.replank/lab/dead-letters.jsonl`, 'utf8').trim().split('\n');
  expect(deadLetters.map((line) => JSON.parse(line).reason)).toEqual([
    expect.stringContaining('"latest" is not a full Kubernetes version'),
  ]);
});

test('starting the state machine directly, as the console does, starts a run', async () => {
  const sfn = new SFN(config);
  const { stateMachines = [] } = await sfn.listStateMachines({});
  await sfn.startExecution({
    stateMachineArn: stateMachines[0]?.stateMachineArn,
    input: `{"cluster": "lab", "to": "${TO}"}`,
  });

  expect(await untilExecutions(2)).toEqual(['SUCCEEDED', 'SUCCEEDED']);
  expect(await runningVersions('cp1')).toEqual(allAt(TO, etcd.newerEtcd));
  expect(await nodeStates()).toEqual({ cp1: TO });
});
