import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { ServiceError } from '../service-error.ts';
import { idIn, type Template } from '../template.ts';
import { action, type JsonService } from './json-service.ts';
import type { Invoke } from './lambda.ts';

const Queue = z.object({ RedrivePolicy: z.object({ maxReceiveCount: z.number() }).optional() });
const Mapping = z.object({ EventSourceArn: z.string(), FunctionName: z.string() });
const Failures = z.object({ batchItemFailures: z.array(z.unknown()) });

/**
 * SQS, as far as the stack uses it. Messages go to a queue's function in order. Those of a queue that has none, which
 * is the dead-letter queue, are lines of a file. Nothing is deduplicated here, so the dispatcher sees every repeat.
 */
export function queues(template: Template, invoke: Invoke, deadLetterFile: string) {
  const all = template.all('AWS::SQS::Queue', Queue);
  const mappings = template.all('AWS::Lambda::EventSourceMapping', Mapping);
  const functions = template.all('AWS::Lambda::Function', z.object({}));
  const keep = (body: string, reason?: string) =>
    appendFileSync(deadLetterFile, `${JSON.stringify({ reason, body })}\n`);
  let delivered = Promise.resolve();
  let pending = 0;

  // In place of an IAM principal's id.
  const attributes = { SenderId: `local:${userInfo().username}` };

  async function deliver(functionArn: string, record: { messageId: string; body: string }, attempts: number) {
    for (let attempt = 0; attempt < attempts; attempt++) {
      const answer = Failures.safeParse(
        await invoke(functionArn, { Records: [{ ...record, attributes }] }).catch(() => undefined),
      );
      if (answer.data?.batchItemFailures.length === 0) return;
      await sleep(1000);
    }
    keep(record.body, `The dispatcher failed on it ${attempts} times.`);
  }

  function send(arnOrUrl: string, body: string, reason?: string) {
    const queue = all.find(({ id }) => id === idIn(arnOrUrl));
    if (!queue) throw new ServiceError('QueueDoesNotExist', arnOrUrl);
    const messageId = crypto.randomUUID();
    const mapping = mappings.find(({ EventSourceArn }) => EventSourceArn === queue.arn);
    const consumer = functions.find(({ id }) => id === mapping?.FunctionName);
    if (consumer) {
      pending++;
      delivered = delivered.then(async () => {
        await deliver(consumer.arn, { messageId, body }, queue.RedrivePolicy?.maxReceiveCount ?? 1);
        pending--;
      });
    } else {
      keep(body, reason);
    }
    return messageId;
  }

  const actions: JsonService = {
    SendMessage: action(
      {
        QueueUrl: z.string(),
        MessageBody: z.string(),
        MessageGroupId: z.string(),
        MessageAttributes: z.object({ reason: z.object({ StringValue: z.string() }) }).optional(),
      },
      ({ QueueUrl, MessageBody, MessageAttributes }) => ({
        MessageId: send(QueueUrl, MessageBody, MessageAttributes?.reason.StringValue),
        MD5OfMessageBody: createHash('md5').update(MessageBody).digest('hex'),
      }),
    ),
  };
  return { actions, send, isBusy: () => pending > 0 };
}
