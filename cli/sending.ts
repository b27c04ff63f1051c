/** Sends a message to a deployment: straight to its queue, or as an event if the caller has only a narrow grant. */

import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import type { Deployment } from '../core/api/cluster-settings.ts';
import { GRANTED_MESSAGE, grantNeededFor, sourceFor } from '../core/api/grants.ts';
import type { Message } from '../core/api/queue-message.ts';
import { ClusterMessage } from '../core/api/queue-message.ts';
import type { ClientConfig } from './credentials.ts';

const isDenied = (error: unknown) => error instanceof Error && error.name.startsWith('AccessDenied');

async function sendUnderGrant(config: ClientConfig, EventBusName: string, message: ClusterMessage) {
  const [grant, { cluster }] = [grantNeededFor(message), message.detail];
  const { UserId = '' } = await new STSClient(config).send(new GetCallerIdentityCommand());
  const entry = {
    EventBusName,
    Source: sourceFor(grant, cluster, UserId),
    DetailType: GRANTED_MESSAGE,
    Detail: JSON.stringify(message),
  };
  const { FailedEntryCount, Entries: [result] = [] } = await new EventBridgeClient(config)
    .send(new PutEventsCommand({ Entries: [entry] }))
    .catch((error: unknown) => {
      if (!isDenied(error)) throw error;
      throw new Error(
        `Your credentials may not ${grant} "${cluster}". They need the construct's ${grant === 'plan' ? 'grantPlan or ' : ''}grantOperate for that cluster.`,
      );
    });
  if (FailedEntryCount)
    throw new Error(`EventBridge refused the message: ${result?.ErrorCode} ${result?.ErrorMessage}`);
}

export function senderTo({ queueUrl, grantsBus }: Deployment, config: ClientConfig) {
  const sqs = new SQSClient({ ...config, useQueueUrlAsEndpoint: false });
  return async (message: Message) => {
    const aboutCluster = ClusterMessage.safeParse(message).data;
    const command = new SendMessageCommand({
      QueueUrl: queueUrl,
      MessageBody: JSON.stringify(message),
      MessageGroupId: aboutCluster?.detail.cluster ?? 'events',
      MessageDeduplicationId: message.id,
    });
    await sqs.send(command).catch((error: unknown) => {
      if (!isDenied(error) || !grantsBus || !aboutCluster) throw error;
      return sendUnderGrant(config, grantsBus, aboutCluster);
    });
  };
}
