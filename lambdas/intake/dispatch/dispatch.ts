import * as z from 'zod';
import { ClusterName } from '../../../core/api/cluster-settings.ts';
import { GRANTED_MESSAGE, senderOf } from '../../../core/api/grants.ts';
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
import { startRun } from './executions.ts';
import { reportMetrics, reportOverdueBackups } from './metrics.ts';
import { handleOperatorAction } from './operator-actions.ts';
import { reconcile } from './reconcile.ts';
import { followSchedules } from './schedules.ts';

/** The fields of an SQS record that the dispatcher reads. */
export const QueueRecord = z.object({
  messageId: z.string(),
  body: z.string(),
  attributes: z.object({ SenderId: z.string() }),
});
export type QueueRecord = z.infer<typeof QueueRecord>;

const NamesCluster = z.object({ detail: z.object({ cluster: ClusterName }) });

function clusterNamedIn(body: string) {
  try {
    return readJson(NamesCluster, body, 'event').detail.cluster;
  } catch {
    return undefined;
  }
}

/** A malformed message may be meant for the run that holds its cluster, so that run's journal gets the refusal. */
async function parseMessage(runs: Runs, { messageId, body, attributes }: QueueRecord) {
  try {
    return readJson(Message, body, 'event');
  } catch (error) {
    const cluster = clusterNamedIn(body);
    const run = cluster && (await runs.lastOf(cluster));
    if (run && holdsCluster(run)) {
      const entry = { at: new Date().toISOString(), by: attributes.SenderId, text: messageOf(error).slice(0, 2000) };
      await runs.journalOf(cluster).addEntry(messageId, { kind: 'refusal', runId: run.id, ...entry });
    }
    throw error;
  }
}

/** Only `extraArgs` can contain a password. Any other message stays unchanged, so that it can be sent again. */
function withoutPasswords(body: string) {
  if (!body.includes('extraArgs')) return body;
  try {
    return JSON.stringify(JSON.parse(body), (key, value) => (key === 'extraArgs' ? masked(value) : value));
  } catch {
    return `${body.slice(0, body.indexOf('extraArgs'))}${MASK}`;
  }
}

/** A refused message goes to the dead-letter queue at once, since retrying it would block the messages behind it. */
async function deadLetter({ messageId, body }: QueueRecord, reason: string) {
  logger.warn('Moved a message to the dead-letter queue', { messageId, reason });
  await enqueue(environment('DEAD_LETTER_QUEUE'), {
    id: messageId,
    group: messageId,
    body: withoutPasswords(body),
    reason,
  });
}

async function act(runs: Runs, message: Message, by: string): Promise<unknown> {
  switch (message['detail-type']) {
    case GRANTED_MESSAGE:
      return act(runs, message.detail, senderOf(message.source, message.detail));
    case UPGRADE_REQUESTED:
      return startRun(runs, { id: message.id, ...message.detail }, by);
    case EXECUTION_ENDED:
    case APPROVAL_GIVEN:
      return reconcile(runs);
    case SCHEDULED:
      reportMetrics(await reconcile(runs));
      // A failure is only logged: the next scheduled message tries again, and an SQS retry would block that message.
      return followSchedules(runs).then(reportOverdueBackups, (error) => logger.error(messageOf(error)));
    default: {
      const { id, source, detail } = message;
      return handleOperatorAction(runs, detail, { id, source, by, verb: verbOf(message['detail-type']) });
    }
  }
}

async function handleOnce(runs: Runs, record: QueueRecord) {
  try {
    await act(runs, await parseMessage(runs, record), record.attributes.SenderId);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    await deadLetter(record, error.message);
  }
}

/** One retry here gets past a lost write race. A retry by SQS would block the message group for two minutes. */
export const dispatch = (runs: Runs, record: QueueRecord) =>
  handleOnce(runs, record)
    .catch(() => handleOnce(runs, record))
    .catch((error: unknown) => {
      logger.error(messageOf(error), { messageId: record.messageId });
      throw error;
    });
