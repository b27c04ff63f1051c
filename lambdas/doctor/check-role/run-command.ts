import type { Attempt, ClusterResources } from '../../../core/api/role-check.ts';
import { dryRunParametersOf } from '../../../ssm/dry-run.ts';
import { OPERATIONS, type Operation } from '../../../ssm/operations.ts';
import { onlineAmong, send, watch } from '../../clients/run-command/ssm.ts';
import { attempt, NONEXISTENT_INSTANCE, type PermissionCheck } from './attempt.ts';

const ANSWER_MS = 20_000;
const TIMED_COMMANDS = 5;

interface Sent {
  instanceId: string;
  commandId: string;
}

/** Sends a dry run of an SSM document to the first instance whose agent is connected, if there is such an instance. */
async function sendDryRun(operation: Operation, instanceIds: string[]): Promise<Sent | undefined> {
  for (const instanceId of instanceIds) {
    const commandId = await send(instanceId, operation, dryRunParametersOf(operation));
    if (commandId) return { instanceId, commandId };
  }
  return undefined;
}

/** An unanswered command is not a failure of the role, and a real run would send the command again. */
async function isAnswered({ instanceId, commandId }: Sent, until: number) {
  const outcome = await watch(instanceId, commandId, until, false);
  if (outcome.state === 'failed') throw new Error(`The document failed on ${instanceId}: ${outcome.error}`);
  return outcome.state === 'succeeded';
}

export const RUN_COMMAND_CHECKS = {
  async runCommand({ instanceIds }, { operations }) {
    if (instanceIds.length === 0) return [];
    const attempts: Attempt[] = [];
    const inFlight = new Map<Operation, Sent>();
    for (const operation of (Object.keys(OPERATIONS) as Operation[]).filter((each) => operations.includes(each))) {
      const sending = sendDryRun(operation, instanceIds).then((sent) => sent && inFlight.set(operation, sent));
      attempts.push(await attempt('ssm:SendCommand', `the document ${operation}`, sending));
    }
    const until = Date.now() + ANSWER_MS;
    for (const [operation, sent] of inFlight)
      attempts.push(await attempt('ssm:GetCommandInvocation', `the document ${operation}`, isAnswered(sent, until)));
    return attempts;
  },
  readAgents: ({ instanceIds: [instanceId = NONEXISTENT_INSTANCE] }) =>
    attempt('ssm:DescribeInstanceInformation', '*', onlineAmong([instanceId])),
} satisfies Record<string, PermissionCheck>;

/** Measures Run Command's latency, from sending a command to reading its answer, one command at a time. */
export async function timeRunCommand({ instanceIds }: ClusterResources) {
  const seconds: number[] = [];
  let sent = 0;
  for (; sent < TIMED_COMMANDS; sent++) {
    const since = Date.now();
    const command = await sendDryRun('read-key', instanceIds);
    if (!command) break;
    if (await isAnswered(command, since + ANSWER_MS)) seconds.push((Date.now() - since) / 1000);
  }
  return { seconds, sent };
}
