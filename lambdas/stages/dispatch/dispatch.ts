import { SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { CLIENT, environment } from '../../aws/client.ts';
import { isRunning } from '../../aws/executions.ts';
import { logger } from '../../aws/lambda.ts';
import { ignoring, messageOf, Refused } from '../../model/errors.ts';
import { problemsIn } from '../../model/problems.ts';
import { Message, UPGRADE_REQUESTED, type UpgradeRequest } from '../../model/request.ts';
import { hasEnded, holdsCluster } from '../../model/run.ts';
import { admit } from '../../stage/admission.ts';
import type { Runs } from '../../store/runs.ts';

const sfn = new SFNClient(CLIENT);
// By default the SDK goes to the host in the queue's URL, whatever endpoint the environment names.
const sqs = new SQSClient({ ...CLIENT, useQueueUrlAsEndpoint: false });

interface Delivery {
  messageId: string;
  body: string;
}

function read(body: string) {
  let json: unknown;
  try {
    json = JSON.parse(body);
  } catch (error) {
    throw new Refused(`The message is not JSON: ${messageOf(error)}`);
  }
  const message = Message.safeParse(json);
  if (!message.success)
    throw new Refused(`The event is malformed. Correct it and send it again: ${problemsIn(message.error)}`);
  return message.data;
}

async function start(runs: Runs, request: UpgradeRequest & { id: string }) {
  const run = await admit(runs, request);
  if (run.state !== 'queued') return logger.info('Ignored a repeated request', { runId: run.id });
  const input = JSON.stringify(request);
  await sfn
    .send(new StartExecutionCommand({ stateMachineArn: environment('STATE_MACHINE'), name: run.id, input }))
    .catch(ignoring('ExecutionAlreadyExists'));
  logger.info('Started a run', { runId: run.id, cluster: request.cluster });
}

/** Ends a run that has stopped, and so frees its cluster. Nothing in the cluster changes. */
async function unlock(runs: Runs, runId: string) {
  const run = await runs.find(runId);
  if (!run) throw new Refused(`There is no run ${runId}.`);
  if (!holdsCluster(run)) return;
  if (!hasEnded(run) && run.execution && (await isRunning(sfn, run.execution))) {
    throw new Refused(`Run ${runId} is still running, so it keeps its cluster.`);
  }
  const message = [run.outcome?.message, `It was ${run.state}, and was unlocked on request.`]
    .filter(Boolean)
    .join('\n');
  await runs.update(run, {
    state: 'aborted',
    outcome: { state: 'aborted', message },
    endedAt: new Date().toISOString(),
  });
}

/** A message that can never succeed is set aside at once, since retrying it would hold up those behind it. */
async function deadLetter({ messageId, body }: Delivery, reason: string) {
  logger.warn('Moved a message to the dead-letter queue', { messageId, reason });
  await sqs.send(
    new SendMessageCommand({
      QueueUrl: environment('DEAD_LETTER_QUEUE'),
      MessageBody: body,
      MessageGroupId: messageId,
      MessageDeduplicationId: messageId,
      MessageAttributes: { reason: { DataType: 'String', StringValue: reason.slice(0, 2000) } },
    }),
  );
}

async function handle(runs: Runs, delivery: Delivery) {
  try {
    const message = read(delivery.body);
    if (message['detail-type'] === UPGRADE_REQUESTED) await start(runs, { id: message.id, ...message.detail });
    else await unlock(runs, message.detail.runId);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    await deadLetter(delivery, error.message);
  }
}

/** Stops at the first message that fails, and hands back the rest with it, so that the queue's order holds. */
export async function dispatch(runs: Runs, deliveries: Delivery[]) {
  for (const [index, delivery] of deliveries.entries()) {
    try {
      await handle(runs, delivery);
    } catch (error) {
      logger.error(messageOf(error), { messageId: delivery.messageId });
      return { batchItemFailures: deliveries.slice(index).map(({ messageId }) => ({ itemIdentifier: messageId })) };
    }
  }
  return { batchItemFailures: [] };
}
