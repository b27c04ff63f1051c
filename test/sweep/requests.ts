/** A thousand deliveries of a hundred requests, shuffled, by every way in, and several at once. */
import { deepStrictEqual } from 'node:assert';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { paginateListExecutions, SFN } from '@aws-sdk/client-sfn';
import fc from 'fast-check';
import * as z from 'zod';
import { runIdOf, UPGRADE_REQUESTED } from '../../core/api/request.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import { ignoring } from '../../core/run/errors.ts';
import { entryOf, TO } from '../../local/simulator/shape.ts';
import { OFFLINE } from '../offline.ts';
import { startAccount } from './account.ts';

Object.assign(process.env, OFFLINE);

// A run that waits for approval keeps its cluster, so exactly one of each cluster's requests may get it.
const clusters = ['a', 'b', 'c', 'd', 'e'].map((name) => {
  const entry = entryOf(name);
  const settings = { ...entry.settings, approval: { required: true, validFor: '1d' } };
  return { ...entry, settings, shape: { controlPlanes: 1, workers: 0 } };
});
const { stack, clock, connection, announced, deadLetters, untilIdle } = await startAccount(clusters);
const [events, sfn] = [new EventBridge(stack.config), new SFN(stack.config)];
const [dispatcher] = stack.template.all('AWS::Lambda::Function', z.object({})).filter(({ id }) => /dispatch/.test(id));

// Each id is used for every cluster, and is another request there.
const requests = clusters.flatMap(({ name }) =>
  Array.from({ length: 20 }, (_, number) => ({ id: `request-${number}`, cluster: name, to: TO })),
);
type Request = (typeof requests)[number];
const messageOf = (detail: Request) => ({ id: crypto.randomUUID(), 'detail-type': UPGRADE_REQUESTED, detail }) as const;
const WAYS = [
  (request: Request) => connection.send(messageOf(request)),
  (request: Request) =>
    events.putEvents({
      Entries: [
        { EventBusName: 'replank', Source: 'a.test', DetailType: UPGRADE_REQUESTED, Detail: JSON.stringify(request) },
      ],
    }),
  // As when SQS delivers again while a dispatcher is still at work. One that times out leaves it to the other copies.
  (request: Request) => {
    const record = {
      messageId: crypto.randomUUID(),
      body: JSON.stringify(messageOf(request)),
      attributes: { SenderId: 'a test' },
    };
    return stack.invoke(dispatcher?.arn ?? '', { Records: [record] }).catch(ignoring('Sandbox.Timedout'));
  },
];
const deliveries = requests.flatMap((request) =>
  Array.from({ length: 10 }, (_, copy) => () => WAYS[copy % 3]?.(request)),
);
const [shuffled = []] = fc.sample(fc.shuffledSubarray(deliveries, { minLength: deliveries.length }), {
  seed: 7,
  numRuns: 1,
});
await mapConcurrently(shuffled, async (deliver) => deliver());
await untilIdle();
await clock.skip(60);
await untilIdle();

const runIds = requests.map(({ cluster, id }) => runIdOf(cluster, id)).sort();
const [{ stateMachineArn } = {}] = (await sfn.listStateMachines({})).stateMachines ?? [];
const executions: string[] = [];
for await (const page of paginateListExecutions({ client: sfn }, { stateMachineArn }))
  executions.push(...(page.executions ?? []).map(({ executionArn = '' }) => executionArn.replace(/.*:/, '')));
deepStrictEqual([executions.sort(), deadLetters()], [runIds, []]);

for (const { name } of clusters) {
  const stories = requests
    .filter(({ cluster }) => cluster === name)
    .map(({ id }) => announced.filter(({ runId }) => runId === runIdOf(name, id)))
    .map((changes) => [...new Set(changes.map(({ sequence, reason }) => `${sequence} ${reason}`))].join(', '));
  deepStrictEqual(stories.sort(), [
    ...Array(19).fill('1 requested, 2 cluster-locked'),
    '1 requested, 2 started, 3 awaiting-approval',
  ]);
}
deepStrictEqual(await connection.runs.openIds().then(({ length }) => length), clusters.length);
console.log(`${deliveries.length} deliveries started ${runIds.length} runs, of which one a cluster got it`);
await stack.close();
process.exit();
