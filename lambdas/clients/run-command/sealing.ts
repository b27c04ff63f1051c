import { publicEncrypt } from 'node:crypto';

/** What one block of a 2048-bit key holds under OAEP, with room to spare. */
const BLOCK_BYTES = 190;

/** A secret in a form that SSM may log: only the node that made this key can open it. */
export function seal(secret: string, publicKey: string) {
  const bytes = Buffer.from(secret);
  return Array.from({ length: Math.ceil(bytes.length / BLOCK_BYTES) }, (_, block) =>
    publicEncrypt(publicKey, bytes.subarray(block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES)).toString('base64'),
  ).join(' ');
}
