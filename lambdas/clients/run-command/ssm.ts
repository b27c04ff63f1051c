import { setTimeout as sleep } from 'node:timers/promises';
import {
  GetCommandInvocationCommand,
  paginateDescribeInstanceInformation,
  SendCommandCommand,
  SSMClient,
} from '@aws-sdk/client-ssm';
import { ignoring, NotYet, StepFailed } from '../../../core/run/errors.ts';
import { ENCRYPTED } from '../../../ssm/encryption.ts';
import { DEFERRED, documentVariable, type Operation, ssmName, WRONG_KEY } from '../../../ssm/operations.ts';
import { CLIENT, environment } from '../aws/client.ts';
import { itemsOf } from '../aws/paging.ts';

import { Pace, THROTTLED } from './throttling.ts';

const DELIVERY_SECONDS = 60;
/** How long a call is repeated while SSM throttles it. */
const RETRY_MS = 40_000;
const SHORTEST_PAUSE_MS = 200;
/** The SSM agent puts this at the end of an output that it has truncated. */
const CUT = '--output truncated--';
/** The SSM agent appends this line to the standard error of every script that fails. */
const EXIT_STATUS = /failed to run commands: exit status \d+\s*$/;

export type Outcome =
  | { state: 'succeeded'; output: string }
  | { state: 'failed'; error: string }
  /** `isDelivered` is absent if SSM would not say. */
  | { state: 'running'; isDelivered?: boolean }
  | { state: 'deferred' }
  | { state: 'wrong-key' }
  /** SSM has given up on the command, which may or may not have run. */
  | { state: 'lost'; status: string };

/** Once an instance is terminated, SSM may refuse to say what became of its commands. */
const INSTANCE_LOST: Outcome = { state: 'lost', status: 'InvalidInstanceId' };

const ssm = new SSMClient(CLIENT);
const [sends, polls, listings] = [new Pace(2.5), new Pace(4), new Pace(4)];

/** Returns the command's id, or nothing if the instance's agent is not connected. */
export async function send(instanceId: string, operation: Operation, parameters: Record<string, string>) {
  const command = new SendCommandCommand({
    InstanceIds: [instanceId],
    DocumentName: environment(documentVariable(operation)),
    // A deployment makes a new version, and is reported at times to leave the old one as the default.
    DocumentVersion: '$LATEST',
    // An empty value is left to the document's default.
    Parameters: Object.fromEntries(
      Object.entries(parameters).flatMap(([name, value]) => (value ? [[ssmName(name), [value]]] : [])),
    ),
    TimeoutSeconds: DELIVERY_SECONDS,
    Comment: `replank ${operation} for run ${parameters.RUN}`,
  });
  const sent = await sends
    .call(() => ssm.send(command), Date.now() + RETRY_MS)
    .catch((error: Error) => {
      if (error.name !== 'MaxDocumentSizeExceeded') return ignoring('InvalidInstanceId')(error);
      throw new StepFailed(
        `${operation} and its parameters pass SSM's limit of 64 KB. Shorten kubeadm's configuration or its patches.`,
      );
    });
  if (sent === THROTTLED) throw new NotYet(`SSM is throttling SendCommand, so ${operation} has yet to be sent`);
  return sent?.Command?.CommandId;
}

async function look(InstanceId: string, CommandId: string): Promise<Outcome> {
  const invocation = await ssm
    .send(new GetCommandInvocationCommand({ InstanceId, CommandId }))
    .catch(ignoring('InvocationDoesNotExist'));
  const { Status = 'Pending', StatusDetails, StandardOutputContent: output = '', ResponseCode = -1 } = invocation ?? {};
  if (['Pending', 'Delayed'].includes(Status)) return { state: 'running', isDelivered: false };
  if (['InProgress', 'Cancelling'].includes(Status)) return { state: 'running', isDelivered: true };
  if (Status === 'Success') {
    if (!output.endsWith(CUT)) return { state: 'succeeded', output };
    return { state: 'failed', error: "Its answer was cut at SSM's limit of 24,000 bytes." };
  }
  const said = invocation?.StandardErrorContent?.replace(EXIT_STATUS, '').trim();
  // SSM reports a script that was killed, as for lack of memory, as TimedOut. If its shell was killed, it reports Failed with -1.
  if (Status !== 'Failed' || ResponseCode === -1) {
    const status = StatusDetails ?? Status;
    return { state: 'lost', status: said && !status.includes(said) ? `${status}: ${said.slice(-300)}` : status };
  }
  if (ResponseCode === DEFERRED) return { state: 'deferred' };
  if (ResponseCode === WRONG_KEY) return { state: 'wrong-key' };
  if (output.startsWith(ENCRYPTED)) return { state: 'failed', error: output };
  return { state: 'failed', error: said || `It exited with ${ResponseCode}.` };
}

/** Watches a command until it ends or the time is up. The pauses are a twentieth of the time watched, within limits. */
export async function watch(instanceId: string, commandId: string, until: number, isNew: boolean): Promise<Outcome> {
  const since = Date.now();
  for (let pause = isNew ? SHORTEST_PAUSE_MS : 0; ; ) {
    await sleep(pause);
    pause = Math.min(2000, Math.max(SHORTEST_PAUSE_MS, (Date.now() - since) / 20));
    const outcome =
      (await polls.call(() => look(instanceId, commandId), until).catch(ignoring('InvalidInstanceId'))) ??
      INSTANCE_LOST;
    if (outcome === THROTTLED) return { state: 'running' };
    if (outcome.state !== 'running' || Date.now() >= until) return outcome;
  }
}

/** Those of the instances whose SSM agent is connected. */
export async function onlineAmong(instanceIds: string[]) {
  const online = new Set<string>();
  for (let start = 0; start < instanceIds.length; start += 50) {
    const Filters = [{ Key: 'InstanceIds', Values: instanceIds.slice(start, start + 50) }];
    const list = () =>
      itemsOf(
        paginateDescribeInstanceInformation({ client: ssm, pageSize: 50 }, { Filters }),
        (page) => page.InstanceInformationList,
      );
    const agents = await listings.call(list, Date.now() + RETRY_MS);
    if (agents === THROTTLED) throw new NotYet('SSM is throttling DescribeInstanceInformation');
    for (const { InstanceId, PingStatus } of agents) if (InstanceId && PingStatus === 'Online') online.add(InstanceId);
  }
  return online;
}
