/** Encrypts secret parameters and decrypts answers, since SSM logs both and must never see a password. */

import { mapValues } from 'es-toolkit';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { ENCRYPTED, ExchangeKey, parseEncryptedPage } from '../../../ssm/encryption.ts';
import { isEncrypted, OPERATIONS, type Operation } from '../../../ssm/operations.ts';
import type { Host } from './host.ts';
import { send, watch } from './ssm.ts';

const MAX_ANSWER_BYTES = 1_000_000;
const ANSWER_MS = 40_000;

const ownKey = new ExchangeKey();
/** Each node's last known public key, by instance id. A node rejects an outdated key, which is then read again. */
const nodeKeys = new Map<string, string>();

type CommandParameters = Record<string, string> & { RUN: string };

export const knownKeyOf = ({ instanceId, publicKey }: Host) => nodeKeys.get(instanceId) ?? publicKey;

/** The empty entry also hides the key that the plan saw. */
export const forgetKeyOf = ({ instanceId }: Host) => nodeKeys.set(instanceId, '');

export async function sendTo(host: Host, operation: Operation, parameters: CommandParameters) {
  const isSecret = (name: string, value: string) => value !== '' && isEncrypted(name);
  const hasSecret = Object.entries(parameters).some(([name, value]) => isSecret(name, value));
  const key = hasSecret ? await keyOf(host, parameters.RUN) : '';
  const safeToLog = mapValues(parameters, (value, name) =>
    isSecret(name, value) ? `${ENCRYPTED}${key}:${ownKey.encrypt(Buffer.from(value), key)}` : value,
  );
  const commandId = await send(host.instanceId, operation, { ...safeToLog, CALLER_KEY: ownKey.publicKey });
  if (!commandId) throw new NotYet(`the SSM agent on ${host.name} (${host.instanceId}) is not connected`);
  return commandId;
}

async function runAndWait(host: Host, operation: Operation, parameters: CommandParameters) {
  const outcome = await watch(host.instanceId, await sendTo(host, operation, parameters), Date.now() + ANSWER_MS, true);
  if (outcome.state === 'succeeded') return outcome.output;
  if (outcome.state !== 'failed') throw new NotYet(`${host.name} has yet to answer ${operation}`);
  throw new StepFailed(`${operation} failed on ${host.name}: ${await readOutput(host, outcome.error, parameters.RUN)}`);
}

async function keyOf(host: Host, RUN: string) {
  const key =
    knownKeyOf(host) ||
    OPERATIONS['read-key'].result.parse(JSON.parse(await runAndWait(host, 'read-key', { RUN }))).publicKey;
  nodeKeys.set(host.instanceId, key);
  return key;
}

/** Decrypts a command's output, and fetches any pages that did not fit or were encrypted for another function. */
export async function readOutput(host: Host, output: string, RUN: string): Promise<string> {
  let page = parseEncryptedPage(output);
  if (!page) return output;
  const { name: NAME, bytes, nodeKey } = page;
  if (bytes > MAX_ANSWER_BYTES)
    throw new StepFailed(
      `${host.name} has an answer of ${bytes} bytes, and replank reads ${MAX_ANSWER_BYTES} at most. Look for an oversized manifest or configuration file there.`,
    );
  nodeKeys.set(host.instanceId, nodeKey);
  let plain = page.callerKey === ownKey.publicKey ? ownKey.decrypt(page.text, nodeKey) : Buffer.alloc(0);
  while (plain.length < bytes) {
    page = parseEncryptedPage(await runAndWait(host, 'read-answer', { RUN, NAME, OFFSET: String(plain.length) }));
    if (!page) throw new StepFailed(`read-answer returned an incomplete answer on ${host.name}.`);
    plain = Buffer.concat([plain, ownKey.decrypt(page.text, page.nodeKey)]);
  }
  return plain.toString();
}
