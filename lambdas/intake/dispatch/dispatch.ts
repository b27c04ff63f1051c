import * as z from 'zod';
import { ClusterName } from '../../../core/api/cluster-settings.ts';
import { verbOf } from '../../../core/api/operator-actions.ts';
import { APPROVAL_GIVEN, EXECUTION_ENDED, Message, SCHEDULED } from '../../../core/api/queue-message.ts';
import { UPGRADE_REQUESTED } from '../../../core/api/request.ts';
import { readJson } from '../../../core/api/validation-errors.ts';
import { MASK, masked } from '../../../core/policy/masking.ts';
import { messageOf, Refused } from '../../../core/run/errors.ts';
import { holdsCluster } from '../../../core/run/run.ts';
import { environment } from '../../clients/aws/client.ts';
import { enqueue } from '../../clients/aws/queue.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { logger } from '../../runtime/lambda.ts';
import { followChannels } from './channels.ts';
import { start } from './executions.ts';
import { reportMetrics } from './metrics.ts';
import { takeOrder } from './operator-actions.ts';
import { sweep } from './reconcile.ts';

interface Delivery {
  messageId: string;
  body: string;
  attributes: { SenderId: string };
}

const Addressed = z.object({ detail: z.object({ cluster: ClusterName }) });

function addresseeOf(body: string) {
  try {
    return readJson(Addressed, body, 'event').detail.cluster;
  } catch {
    return undefined;
  }
}

/** An event that cannot be read may have been meant for the run that holds its cluster, so it goes in that run's journal. */
async function read(runs: Runs, { messageId, body, attributes }: Delivery) {
  try {
    return readJson(Message, body, 'event');
  } catch (error) {
    const cluster = addresseeOf(body);
    const run = cluster && (await runs.lastOf(cluster));
    if (run && holdsCluster(run)) {
      const said = { at: new Date().toISOString(), by: attributes.SenderId, text: messageOf(error).slice(0, 2000) };
      await runs.journalOf(cluster).note(messageId, { kind: 'refusal', runId: run.id, ...said });
    }
    throw error;
  }
}

/** Only a configuration can hold a password. Any other message stays as it came, so that it can be sent again. */
function withoutPasswords(body: string) {
  if (!body.includes('extraArgs')) return body;
  try {
    return JSON.stringify(JSON.parse(body), (key, value) => (key === 'extraArgs' ? masked(value) : value));
  } catch {
    return `${body.slice(0, body.indexOf('extraArgs'))}${MASK}`;
  }
}

/** A message that can never succeed is set aside at once, since retrying it would hold up those behind it. */
async function deadLetter({ messageId, body }: Delivery, reason: string) {
  logger.warn('Moved a message to the dead-letter queue', { messageId, reason });
  await enqueue(environment('DEAD_LETTER_QUEUE'), {
    id: messageId,
    group: messageId,
    body: withoutPasswords(body),
    reason,
  });
}

async function act(runs: Runs, message: Message, by: string) {
  switch (message['detail-type']) {
    case UPGRADE_REQUESTED:
      return start(runs, { id: message.id, ...message.detail }, by);
    case EXECUTION_ENDED:
    case APPROVAL_GIVEN:
      return sweep(runs);
    case SCHEDULED:
      reportMetrics(await sweep(runs));
      // The next sweep makes up for it, and the queue's own retry would hold that up.
      return followChannels(runs).catch((error) => logger.error(messageOf(error)));
    default: {
      const { id, source, detail } = message;
      return takeOrder(runs, detail, { id, source, by, verb: verbOf(message['detail-type']) });
    }
  }
}

async function handle(runs: Runs, delivery: Delivery) {
  try {
    await act(runs, await read(runs, delivery), delivery.attributes.SenderId);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    await deadLetter(delivery, error.message);
  }
}

/** Stops at the first message that fails, and hands back the rest with it, so that the queue's order holds. */
export async function dispatch(runs: Runs, deliveries: Delivery[]) {
  for (const [index, delivery] of deliveries.entries()) {
    try {
      // A write that lost a race wins at the second try, and the queue's own would hold up its group for two minutes.
      await handle(runs, delivery).catch(() => handle(runs, delivery));
    } catch (error) {
      logger.error(messageOf(error), { messageId: delivery.messageId });
      return { batchItemFailures: deliveries.slice(index).map(({ messageId }) => ({ itemIdentifier: messageId })) };
    }
  }
  return { batchItemFailures: [] };
}
