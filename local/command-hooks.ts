/** With --local, each hook's command stands in for a Lambda function. */

import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { omit } from 'es-toolkit';
import { execa } from 'execa';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import { type Hook, type HookAnswer, HookEvent, WAIT_EXIT_CODE } from '../core/api/hooks.ts';
import { Refused } from '../core/run/errors.ts';
import type { UserFunction } from './environment.ts';

/** A command that runs for longer is left running, and the run is told to wait and ask again. */
const ANSWER_MS = 20_000;

const functionNameOf = ({ name }: Hook) => `local-hook-${name}`;

/** The hooks as the local stack deploys them. No hook may be skipped, so each must have a command. */
export const asLocalHooks = ({ name, file, settings }: ClusterEntry) =>
  settings.hooks?.map((hook) => {
    if (!hook.command)
      throw new Refused(
        `The hook ${hook.name} of "${name}" has no command, and --local calls nothing on AWS. Add "command" to it in ${file}.`,
      );
    return { ...omit(hook, ['document', 'command']), lambda: functionNameOf(hook) };
  });

/** The command gets the event on standard input, and its exit code is the answer. Its last line of output is the message. */
async function runCommand(
  [program, ...words]: [string, ...string[]],
  cwd: string,
  event: HookEvent,
): Promise<HookAnswer> {
  const timeout = Math.max(ANSWER_MS, Date.parse(event.deadline) - Date.now());
  const { exitCode, all, shortMessage } = await execa(program, words, {
    cwd,
    input: JSON.stringify(event),
    all: true,
    reject: false,
    timeout,
  });
  const result = exitCode === 0 ? 'continue' : exitCode === WAIT_EXIT_CODE ? 'wait' : 'fail';
  return { result, message: all?.trim().split('\n').at(-1) || (result === 'fail' ? shortMessage : undefined) };
}

/** The stand-ins by function name. A command runs in the folder of the clusters file, and once at a time for each call. */
export function commandHooks({ file, settings }: ClusterEntry): Map<string, UserFunction> {
  const running = new Map<string, Promise<HookAnswer>>();
  const functionFor = (command: [string, ...string[]]) => async (payload: unknown) => {
    const event = HookEvent.parse(payload);
    const answer = running.get(event.idempotencyKey) ?? runCommand(command, dirname(resolve(file)), event);
    running.set(event.idempotencyKey, answer);
    const inTime = await Promise.race([answer, sleep(ANSWER_MS, undefined, { ref: false })]);
    if (inTime) running.delete(event.idempotencyKey);
    return inTime ?? { result: 'wait', message: 'its command is still running' };
  };
  return new Map(
    (settings.hooks ?? []).flatMap((hook) => (hook.command ? [[functionNameOf(hook), functionFor(hook.command)]] : [])),
  );
}
