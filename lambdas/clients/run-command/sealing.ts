import { publicEncrypt } from 'node:crypto';

/** The plaintext bytes in one RSA-OAEP block of a 2048-bit key, with a margin. */
const BLOCK_BYTES = 190;

/** Encrypts a secret with a node's public key, so that SSM may log the result. Only that node can decrypt it. */
export function seal(secret: string, publicKey: string) {
  const bytes = Buffer.from(secret);
  return Array.from({ length: Math.ceil(bytes.length / BLOCK_BYTES) }, (_, block) =>
    publicEncrypt(publicKey, bytes.subarray(block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES)).toString('base64'),
  ).join(' ');
}
