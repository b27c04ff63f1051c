import { setTimeout as sleep } from 'node:timers/promises';
import {
  GetCommandInvocationCommand,
  GetDocumentCommand,
  paginateDescribeInstanceInformation,
  SendCommandCommand,
  type SendCommandCommandInput,
  SSMClient,
} from '@aws-sdk/client-ssm';
import { chunk } from 'es-toolkit';
import * as z from 'zod';
import { ignoring, NotYet, StepFailed } from '../../../core/run/errors.ts';
import { ENCRYPTED } from '../../../ssm/encryption.ts';
import { DEFERRED, documentVariable, type Operation, ssmName, WRONG_KEY } from '../../../ssm/operations.ts';
import { CLIENT_CONFIG, environment } from '../aws/client.ts';
import { itemsOf } from '../aws/paging.ts';
import { RateLimiter, THROTTLED, withoutThrottlingRetries } from './throttling.ts';

const DELIVERY_SECONDS = 60;
/** A command pending for this long is lost. SSM would wait for the document's timeout, which exceeds any step's. */
export const UNDELIVERED_SECONDS = 75;
/** How long a call is repeated while SSM throttles it. */
const RETRY_MS = 40_000;
const SHORTEST_PAUSE_MS = 200;
/** The SSM agent puts this at the end of an output that it has truncated. */
const TRUNCATED = '--output truncated--';
/** The SSM agent appends this line to the standard error of every script that fails. */
const EXIT_STATUS = /failed to run commands: exit status \d+\s*$/;

export type Outcome =
  | { state: 'succeeded'; output: string }
  | { state: 'failed'; error: string }
  /** `isDelivered` is undefined if SSM throttled the request for the command's status. */
  | { state: 'running'; isDelivered?: boolean }
  | { state: 'deferred'; output: string }
  | { state: 'wrong-key' }
  /** SSM has given up on the command, which may or may not have run. */
  | { state: 'lost'; status: string };

/** Once an instance is terminated, SSM may refuse to report the status of its commands. */
const INSTANCE_LOST: Outcome = { state: 'lost', status: 'InvalidInstanceId' };

const ssm = new SSMClient(CLIENT_CONFIG);
const limitedSsm = withoutThrottlingRetries(new SSMClient(CLIENT_CONFIG));
const [sends, polls, listings] = [new RateLimiter(2.5), new RateLimiter(4), new RateLimiter(4)];

/** Sends an SSM document. Returns the command's id, or undefined if the instance's SSM agent is not connected. */
export async function sendDocument(
  instanceId: string,
  what: string,
  document: Pick<SendCommandCommandInput, 'DocumentName' | 'DocumentVersion' | 'Parameters' | 'Comment'>,
) {
  const command = new SendCommandCommand({ InstanceIds: [instanceId], TimeoutSeconds: DELIVERY_SECONDS, ...document });
  const sent = await sends
    .call(() => limitedSsm.send(command), Date.now() + RETRY_MS)
    .catch(ignoring('InvalidInstanceId'));
  if (sent === THROTTLED) throw new NotYet(`SSM is throttling SendCommand, so ${what} has yet to be sent`);
  return sent?.Command?.CommandId;
}

/** Sends the document of one of replank's own operations. */
export const send = (instanceId: string, operation: Operation, parameters: Record<string, string>) =>
  sendDocument(instanceId, operation, {
    DocumentName: environment(documentVariable(operation)),
    // A deployment creates a new document version, and is reported to sometimes leave the old version as the default.
    DocumentVersion: '$LATEST',
    // An empty parameter is omitted, so that the document's default applies.
    Parameters: Object.fromEntries(
      Object.entries(parameters).flatMap(([name, value]) => (value ? [[ssmName(name), [value]]] : [])),
    ),
    Comment: `replank ${operation} for run ${parameters.RUN}`,
  }).catch((error: Error) => {
    if (error.name !== 'MaxDocumentSizeExceeded') throw error;
    throw new StepFailed(
      `${operation} and its parameters pass SSM's limit of 64 KB. Shorten kubeadm's configuration or its patches.`,
    );
  });

const Document = z.object({
  parameters: z.record(z.string(), z.object({ default: z.unknown().optional() })).default({}),
  mainSteps: z.array(z.unknown()).default([]),
});

/** The parameters and the steps of an SSM document. */
export async function readDocument(Name: string) {
  const { Content = '{}' } = await ssm.send(new GetDocumentCommand({ Name, DocumentFormat: 'JSON' }));
  return Document.parse(JSON.parse(Content));
}

async function readOutcome(InstanceId: string, CommandId: string): Promise<Outcome> {
  const invocation = await limitedSsm
    .send(new GetCommandInvocationCommand({ InstanceId, CommandId }))
    .catch(ignoring('InvocationDoesNotExist'));
  const { Status = 'Pending', StatusDetails, StandardOutputContent: output = '', ResponseCode = -1 } = invocation ?? {};
  if (['Pending', 'Delayed'].includes(Status)) return { state: 'running', isDelivered: false };
  if (['InProgress', 'Cancelling'].includes(Status)) return { state: 'running', isDelivered: true };
  if (Status === 'Success') {
    if (!output.endsWith(TRUNCATED)) return { state: 'succeeded', output };
    return { state: 'failed', error: "The command's output was cut at SSM's limit of 24,000 bytes." };
  }
  const stderr = invocation?.StandardErrorContent?.replace(EXIT_STATUS, '').trim();
  // SSM reports a killed script, for example one that ran out of memory, as TimedOut. If the script's shell was killed,
  // SSM reports Failed with the code -1.
  if (Status !== 'Failed' || ResponseCode === -1) {
    const status = StatusDetails ?? Status;
    return { state: 'lost', status: stderr && !status.includes(stderr) ? `${status}: ${stderr.slice(-300)}` : status };
  }
  if (ResponseCode === DEFERRED) return { state: 'deferred', output };
  if (ResponseCode === WRONG_KEY) return { state: 'wrong-key' };
  if (output.startsWith(ENCRYPTED)) return { state: 'failed', error: output };
  return { state: 'failed', error: stderr || `The script exited with ${ResponseCode}.` };
}

/**
 * Polls a command until it ends or `until` passes. Each pause is a twentieth of the time so far, from 0.2 to 2 s. A command that
 * is still pending after `deliverBy` is lost.
 */
export async function watch(
  instanceId: string,
  commandId: string,
  until: number,
  isNew: boolean,
  deliverBy = Number.POSITIVE_INFINITY,
): Promise<Outcome> {
  const since = Date.now();
  // A command that has only just been sent cannot have ended, and SSM allows few requests.
  if (isNew && since >= until) return { state: 'running' };
  for (let pause = isNew ? SHORTEST_PAUSE_MS : 0; ; ) {
    await sleep(pause);
    pause = Math.min(2000, Math.max(SHORTEST_PAUSE_MS, (Date.now() - since) / 20));
    const outcome =
      (await polls.call(() => readOutcome(instanceId, commandId), until).catch(ignoring('InvalidInstanceId'))) ??
      INSTANCE_LOST;
    if (outcome === THROTTLED) return { state: 'running' };
    if (outcome.state !== 'running') return outcome;
    if (outcome.isDelivered === false && Date.now() > deliverBy) return { state: 'lost', status: 'Pending' };
    if (Date.now() >= until) return outcome;
  }
}

/** The ids of those instances whose SSM agent is connected. */
export async function onlineAmong(instanceIds: string[]) {
  const online = new Set<string>();
  for (const Values of chunk(instanceIds, 50)) {
    const Filters = [{ Key: 'InstanceIds', Values }];
    const list = () =>
      itemsOf(
        paginateDescribeInstanceInformation({ client: limitedSsm, pageSize: 50 }, { Filters }),
        (page) => page.InstanceInformationList,
      );
    const agents = await listings.call(list, Date.now() + RETRY_MS);
    if (agents === THROTTLED) throw new NotYet('SSM is throttling DescribeInstanceInformation');
    for (const { InstanceId, PingStatus } of agents) if (InstanceId && PingStatus === 'Online') online.add(InstanceId);
  }
  return online;
}
