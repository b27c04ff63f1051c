/** Encrypts answers and decrypts parameters in the same way as ssm/scripts/lib/answering.sh. */

import { ENCRYPTED } from '../../ssm/encryption.ts';
import { isEncrypted } from '../../ssm/operations.ts';
import type { Machine } from './machine.ts';
import type { Parameters } from './operation.ts';

const PAGE_BYTES = 17_400;

/** Returns undefined if a parameter was encrypted for a key other than the node's. */
export function decryptParameters({ key }: Machine, given: Parameters) {
  const entries = Object.entries(given).map(([name, value]) => {
    if (!isEncrypted(name) || !value.startsWith(ENCRYPTED)) return [name, value];
    const [, nodeKey, text = ''] = value.split(':');
    return [name, nodeKey === key.publicKey ? String(key.decrypt(text, given.CALLER_KEY)) : undefined];
  });
  return entries.every(([, value]) => value !== undefined) ? (Object.fromEntries(entries) as Parameters) : undefined;
}

export function pageOf({ key, answers }: Machine, callerKey: string, name: string, offset = 0) {
  const answer = answers.get(name);
  if (!answer) throw new Error('The answer is no longer kept: the node has rebooted, or an hour has passed.');
  const text = key.encrypt(answer.subarray(offset, offset + PAGE_BYTES), callerKey);
  return `${ENCRYPTED}${[key.publicKey, text, callerKey, name, answer.length].join(':')}`;
}

export function encryptAnswer(node: Machine, callerKey: string, text: string) {
  const name = String(node.answers.size);
  node.answers.set(name, Buffer.from(text));
  return pageOf(node, callerKey, name);
}
