/** Sending parameters and reading answers so that SSM, which logs both, sees no password. */

import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { ENCRYPTED, ExchangeKey, pageIn } from '../../../ssm/encryption.ts';
import type { Operation } from '../../../ssm/operations.ts';
import { isEncrypted, OPERATIONS } from '../../../ssm/operations.ts';
import type { Host } from './host.ts';
import { send, watch } from './ssm.ts';

const MOST_ANSWER_BYTES = 1_000_000;
const ANSWER_MS = 40_000;

const ownKey = new ExchangeKey();
/** By instance id, as last heard. A node that has another by now refuses the command, and is asked again. */
const nodeKeys = new Map<string, string>();

export const forgetKeyOf = ({ instanceId }: Host) => nodeKeys.delete(instanceId);

export async function sendTo(host: Host, operation: Operation, parameters: Record<string, string>) {
  const given = Object.entries(parameters);
  const isSecret = ([name, value]: [string, string]) => value !== '' && isEncrypted(name);
  const key = given.some(isSecret) ? await keyOf(host, parameters.RUN ?? '') : '';
  const encrypted = given
    .filter(isSecret)
    .map(([name, value]) => [name, `${ENCRYPTED}${key}:${ownKey.encrypt(Buffer.from(value), key)}`]);
  const commandId = await send(host.instanceId, operation, {
    ...parameters,
    ...Object.fromEntries(encrypted),
    CALLER_KEY: ownKey.publicKey,
  });
  if (!commandId) throw new NotYet(`the SSM agent on ${host.name} (${host.instanceId}) is not connected`);
  return commandId;
}

async function ask(host: Host, operation: Operation, parameters: Record<string, string>) {
  const outcome = await watch(host.instanceId, await sendTo(host, operation, parameters), Date.now() + ANSWER_MS, true);
  if (outcome.state === 'succeeded') return outcome.output;
  if (outcome.state !== 'failed') throw new NotYet(`${host.name} has yet to answer ${operation}`);
  throw new StepFailed(
    `${operation} failed on ${host.name}: ${await readOutput(host, outcome.error, parameters.RUN ?? '')}`,
  );
}

async function keyOf(host: Host, RUN: string) {
  const key =
    nodeKeys.get(host.instanceId) ??
    OPERATIONS['read-key'].result.parse(JSON.parse(await ask(host, 'read-key', { RUN }))).publicKey;
  nodeKeys.set(host.instanceId, key);
  return key;
}

/** A command's output in clear. The node is asked for the pages that did not fit, or that were meant for another function. */
export async function readOutput(host: Host, output: string, RUN: string): Promise<string> {
  let page = pageIn(output);
  if (!page) return output;
  const { name: NAME, bytes, nodeKey } = page;
  if (bytes > MOST_ANSWER_BYTES)
    throw new StepFailed(
      `${host.name} has an answer of ${bytes} bytes, and replank reads ${MOST_ANSWER_BYTES} at most. Look for an oversized manifest or configuration file there.`,
    );
  nodeKeys.set(host.instanceId, nodeKey);
  let plain = page.callerKey === ownKey.publicKey ? ownKey.decrypt(page.text, nodeKey) : Buffer.alloc(0);
  while (plain.length < bytes) {
    page = pageIn(await ask(host, 'read-answer', { RUN, NAME, OFFSET: String(plain.length) }));
    if (!page) throw new StepFailed(`read-answer gave an answer on ${host.name} that is not whole.`);
    plain = Buffer.concat([plain, ownKey.decrypt(page.text, page.nodeKey)]);
  }
  return plain.toString();
}
