/** Manifests and kubeadm's configuration are stored encrypted, so that reading the table does not reveal them. */

import { createCipheriv, createDecipheriv, createHmac } from 'node:crypto';
import type * as z from 'zod';
import { ENCRYPTED_VALUE } from '../../../core/api/configuration-change.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import { environment } from '../aws/client.ts';
import { readSecret } from '../aws/secrets.ts';

let secret: string | undefined;

async function keyFor(purpose: string) {
  secret ??= await readSecret(environment('TABLE_KEY'));
  if (!secret) throw new StepFailed(`The secret ${environment('TABLE_KEY')} is gone. Restore it in Secrets Manager.`);
  return createHmac('sha256', secret).update(purpose).digest();
}

/** The same text and `context` always give the same ciphertext, so that a repeated request can be recognized. */
export async function encrypt(text: string, context = '') {
  const iv = createHmac('sha256', await keyFor(`iv ${context}`))
    .update(text)
    .digest()
    .subarray(0, 12);
  const cipher = createCipheriv('aes-256-gcm', await keyFor(`key ${context}`), iv);
  const body = Buffer.concat([cipher.update(text), cipher.final()]);
  return `{{replank:encrypted:${Buffer.concat([iv, cipher.getAuthTag(), body]).toString('base64url')}}}`;
}

/** Text that is not encrypted is returned unchanged. */
export async function decrypt(text: string, context = '') {
  const encoded = ENCRYPTED_VALUE.exec(text)?.[1];
  if (!encoded) return text;
  const [bytes, key] = [Buffer.from(encoded, 'base64url'), await keyFor(`key ${context}`)];
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, 12)).setAuthTag(bytes.subarray(12, 28));
    return Buffer.concat([decipher.update(bytes.subarray(28)), decipher.final()]).toString();
  } catch {
    throw new StepFailed(
      'An encrypted value comes from another deployment, cluster or flag. Give the value itself again.',
    );
  }
}

export const encryptJson = async (value: unknown) => ({ encrypted: await encrypt(JSON.stringify(value)) });

export const decryptJson = async <T>(schema: z.ZodType<T>, { encrypted }: { encrypted: string }) =>
  schema.parse(JSON.parse(await decrypt(encrypted)));
