import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { CLIENT } from './client.ts';

// By default the SDK goes to the host in the queue's URL, whatever endpoint the environment names.
const sqs = new SQSClient({ ...CLIENT, useQueueUrlAsEndpoint: false });

/** SQS refuses a message with a character that XML does not allow, such as half of one that was cut in two. */
const fit = (text: string) =>
  text.slice(0, 2000).replace(/[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, '\ufffd');

export const enqueue = (
  QueueUrl: string,
  { id, group, body, reason }: { id: string; group: string; body: string; reason?: string },
) =>
  sqs.send(
    new SendMessageCommand({
      QueueUrl,
      MessageBody: body,
      MessageGroupId: group,
      MessageDeduplicationId: id,
      MessageAttributes: reason ? { reason: { DataType: 'String', StringValue: fit(reason) } } : undefined,
    }),
  );
