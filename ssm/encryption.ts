/** The Lambda's side of the encryption in ssm/scripts/lib/answering.sh: ECDH on P-256, and the format of `openssl enc`. */

import {
  createCipheriv,
  createDecipheriv,
  createHash,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  randomBytes,
} from 'node:crypto';

const MAGIC = Buffer.from('Salted__');
const sha256 = (...parts: Buffer[]) => createHash('sha256').update(Buffer.concat(parts)).digest();

/** A key pair that is never stored. SSM's history cannot be decrypted once the Lambda's and the node's keys are gone. */
export class ExchangeKey {
  private readonly pair = generateKeyPairSync('ec', { namedCurve: 'prime256v1' });
  readonly publicKey = this.pair.publicKey.export({ type: 'spki', format: 'der' }).toString('base64');

  /** The key and the IV that `openssl enc -md sha256` derives from a passphrase and a salt. */
  private derive(peerKey: string, salt: Buffer) {
    const publicKey = createPublicKey({ key: Buffer.from(peerKey, 'base64'), type: 'spki', format: 'der' });
    const passphrase = Buffer.from(diffieHellman({ privateKey: this.pair.privateKey, publicKey }).toString('base64'));
    const key = sha256(passphrase, salt);
    return [key, sha256(key, passphrase, salt).subarray(0, 16)] as const;
  }

  encrypt(plain: Buffer, peerKey: string) {
    const salt = randomBytes(8);
    const cipher = createCipheriv('aes-256-cbc', ...this.derive(peerKey, salt));
    return Buffer.concat([MAGIC, salt, cipher.update(plain), cipher.final()]).toString('base64');
  }

  decrypt(text: string, peerKey: string) {
    const bytes = Buffer.from(text, 'base64');
    const decipher = createDecipheriv('aes-256-cbc', ...this.derive(peerKey, bytes.subarray(8, 16)));
    return Buffer.concat([decipher.update(bytes.subarray(16)), decipher.final()]);
  }
}

export const ENCRYPTED = 'encrypted:';

/** Parses a page of an encrypted answer, if the output is encrypted. `bytes` is the size of the whole answer. */
export function parseEncryptedPage(output: string) {
  if (!output.startsWith(ENCRYPTED)) return undefined;
  const [, nodeKey = '', text = '', callerKey, name = '', bytes] = output.trim().split(':');
  return { nodeKey, text, callerKey, name, bytes: Number(bytes) };
}
