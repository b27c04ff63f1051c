/** What the dispatcher tells SQS about a batch of messages. */
import type { Context } from 'aws-lambda';
import { beforeEach, expect, it, vi } from 'vitest';
import { UPGRADE_REQUESTED } from '../../../core/api/request.ts';
import { Refused } from '../../../core/run/errors.ts';
import { handler } from '../../../lambdas/intake/dispatch/dispatch.handler.ts';

const started = vi.hoisted((): string[] => []);
vi.mock('../../../lambdas/intake/dispatch/executions.ts', () => ({
  async startRun(_: unknown, { id }: { id: string }) {
    if (id === 'fails') throw new Error('DynamoDB is down');
    started.push(id);
  },
}));
vi.stubEnv('TABLE', 'runs');
beforeEach(() => void started.splice(0));

const recordOf = (id: string) => ({
  messageId: id,
  body: JSON.stringify({ id, 'detail-type': UPGRADE_REQUESTED, detail: { cluster: 'production', to: 'v1.34.3' } }),
  attributes: { SenderId: 'someone' },
});

it.each([
  [['a', 'b'], ['a', 'b'], []],
  [['a', 'fails', 'b'], ['a'], ['fails', 'b']],
  [['fails'], [], ['fails']],
])('of the messages %j it handles %j, and returns %j to the queue', async (ids, handled, returned) => {
  const response = await handler({ Records: ids.map(recordOf) }, {} as Context);
  expect(response).toEqual({ batchItemFailures: returned.map((itemIdentifier) => ({ itemIdentifier })) });
  expect(started).toEqual(handled);
});

it('refuses input that is not a batch', () => expect(handler({}, {} as Context)).rejects.toThrow(Refused));
