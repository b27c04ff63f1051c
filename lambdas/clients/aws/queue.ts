import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { APPROVAL_GIVEN } from '../../../core/api/queue-message.ts';
import { CLIENT_CONFIG, environment } from './client.ts';

// By default the SDK connects to the host in the queue's URL, and ignores the endpoint set in the environment.
const sqs = new SQSClient({ ...CLIENT_CONFIG, useQueueUrlAsEndpoint: false });

/** Truncates the text and replaces the characters that XML forbids, such as half a surrogate pair. SQS rejects them. */
const toAttributeValue = (text: string) =>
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
      MessageAttributes: reason ? { reason: { DataType: 'String', StringValue: toAttributeValue(reason) } } : undefined,
    }),
  );

/** Makes the dispatcher reconcile now, as it does every minute. Despite its type, the message approves nothing. */
export const requestReconcile = (id: string) =>
  enqueue(environment('QUEUE'), { id, group: 'sweeps', body: JSON.stringify({ id, 'detail-type': APPROVAL_GIVEN }) });
