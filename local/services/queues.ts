import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { ServiceError } from '../service-error.ts';
import { idIn, type Template } from '../template.ts';
import { action, type JsonService } from './json-service.ts';
import type { Invoke } from './lambda.ts';

const Queue = z.object({
  ContentBasedDeduplication: z.boolean().optional(),
  RedrivePolicy: z.object({ maxReceiveCount: z.number() }).optional(),
});
const Mapping = z.object({ EventSourceArn: z.string(), FunctionName: z.string() });
const Failures = z.object({ batchItemFailures: z.array(z.unknown()) });
const Token = z.string().regex(/^[!-~]{1,128}$/);

const DEDUPLICATION_MS = 300_000;
const MAX_BYTES = 1_048_576;
const NOT_XML = /[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;

const digestOf = (algorithm: string, text: string) => createHash(algorithm).update(text).digest('hex');

/**
 * The part of SQS that the stack uses. A queue's messages go to its function in order. The dead-letter queue has no
 * function, so its messages are appended to a file.
 */
export function queues(template: Template, invoke: Invoke, deadLetterFile: string, now = () => Date.now()) {
  const all = template.all('AWS::SQS::Queue', Queue);
  const mappings = template.all('AWS::Lambda::EventSourceMapping', Mapping);
  const functions = template.all('AWS::Lambda::Function', z.object({}));
  const saveDeadLetter = (body: string, reason?: string) =>
    appendFileSync(deadLetterFile, `${JSON.stringify({ reason, body })}\n`);
  const accepted = new Map<string, { messageId: string; at: number }>();
  let delivered = Promise.resolve();
  let pending = 0;

  // On AWS, SenderId is the id of an IAM principal.
  const attributes = { SenderId: `local:${userInfo().username}` };

  async function deliver(functionArn: string, record: { messageId: string; body: string }, attempts: number) {
    for (let attempt = 0; attempt < attempts; attempt++) {
      const answer = Failures.safeParse(
        await invoke(functionArn, { Records: [{ ...record, attributes }] }).catch(() => undefined),
      );
      if (answer.data?.batchItemFailures.length === 0) return;
      await sleep(1000);
    }
    saveDeadLetter(record.body, `The dispatcher failed on this message ${attempts} times.`);
  }

  function send(arnOrUrl: string, body: string, reason = '', deduplicationId?: string) {
    const queue = all.find(({ id }) => id === idIn(arnOrUrl));
    if (!queue) throw new ServiceError('QueueDoesNotExist', arnOrUrl);
    if (NOT_XML.test(body) || NOT_XML.test(reason))
      throw new ServiceError('InvalidMessageContents', 'The message contains characters outside the allowed set');
    if (Buffer.byteLength(body + reason) > MAX_BYTES)
      throw new ServiceError('InvalidParameterValue', `A message must be shorter than ${MAX_BYTES} bytes`);
    if (!deduplicationId && !queue.ContentBasedDeduplication)
      throw new ServiceError('InvalidParameterValue', 'This queue needs a MessageDeduplicationId');
    const key = `${queue.id} ${deduplicationId ?? digestOf('sha256', body)}`;
    const earlier = accepted.get(key);
    if (earlier && now() - earlier.at < DEDUPLICATION_MS) return earlier.messageId;
    const messageId = crypto.randomUUID();
    accepted.set(key, { messageId, at: now() });
    const mapping = mappings.find(({ EventSourceArn }) => EventSourceArn === queue.arn);
    const consumer = functions.find(({ id }) => id === mapping?.FunctionName);
    if (consumer) {
      pending++;
      delivered = delivered.then(async () => {
        await deliver(consumer.arn, { messageId, body }, queue.RedrivePolicy?.maxReceiveCount ?? 1);
        pending--;
      });
    } else {
      saveDeadLetter(body, reason || undefined);
    }
    return messageId;
  }

  const actions: JsonService = {
    SendMessage: action(
      {
        QueueUrl: z.string(),
        MessageBody: z.string().min(1),
        MessageGroupId: Token,
        MessageDeduplicationId: Token.optional(),
        MessageAttributes: z.object({ reason: z.object({ StringValue: z.string() }) }).optional(),
      },
      ({ QueueUrl, MessageBody, MessageAttributes, MessageDeduplicationId }) => ({
        MessageId: send(QueueUrl, MessageBody, MessageAttributes?.reason.StringValue, MessageDeduplicationId),
        MD5OfMessageBody: digestOf('md5', MessageBody),
      }),
    ),
  };
  return { actions, send, isBusy: () => pending > 0 };
}
