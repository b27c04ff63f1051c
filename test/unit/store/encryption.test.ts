import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { SEEDED } from '../core/clusters.ts';

const readSecret = vi.hoisted(() => vi.fn<() => Promise<string | undefined>>());
vi.mock('../../../lambdas/clients/aws/secrets.ts', () => ({ readSecret }));
vi.stubEnv('TABLE_KEY', 'table-key');

/** As a function loads it that has just started, in a deployment with this key. */
function deployment(key: string | undefined) {
  vi.resetModules();
  readSecret.mockResolvedValue(key);
  return import('../../../lambdas/clients/store/encryption.ts');
}

const PASSWORD = 'correct-horse-battery';

describe('an encrypted value in the table', () => {
  it('reads back as it was, whatever its text', async () => {
    const { encrypt, decrypt } = await deployment('ours');
    const property = fc.asyncProperty(fc.string({ unit: 'grapheme' }), fc.string(), async (text, place) => {
      expect(await decrypt(await encrypt(text, place), place)).toBe(text);
    });
    await fc.assert(property, SEEDED);
  });

  it('shows nothing of a manifest, and another function of the deployment can read it', async () => {
    const value = { manifest: `https://proxy:${PASSWORD}@proxy.test` };
    const stored = await (await deployment('ours')).encryptJson(value);
    const bytes = Buffer.from(stored.encrypted.replace(/.*:|\}/g, ''), 'base64url');
    expect(JSON.stringify(stored) + bytes.toString('latin1')).not.toMatch(/horse|proxy|manifest/);
    expect(await (await deployment('ours')).decryptJson(z.object({ manifest: z.string() }), stored)).toEqual(value);
  });

  it('is the same for a request that is repeated, and does not show that two flags share a password', async () => {
    const { encrypt } = await deployment('ours');
    expect(await encrypt(PASSWORD, 'a')).toBe(await encrypt(PASSWORD, 'a'));
    expect(await encrypt(PASSWORD, 'a')).not.toBe(await encrypt(PASSWORD, 'b'));
  });

  it('is refused in another place, in another deployment, and when part of it is missing', async () => {
    const { encrypt, decrypt } = await deployment('ours');
    const stored = await encrypt(PASSWORD, 'a');
    const refusal = 'Give the value itself again';
    await expect(decrypt(stored, 'b')).rejects.toThrow(refusal);
    await expect(decrypt(`${stored.slice(0, -6)}}}`, 'a')).rejects.toThrow(refusal);
    await expect((await deployment('theirs')).decrypt(stored, 'a')).rejects.toThrow(refusal);
  });
});

describe('while the key is gone from Secrets Manager', () => {
  it('a value that an earlier release stored in clear is still read', async () =>
    expect(await (await deployment(undefined)).decrypt(PASSWORD)).toBe(PASSWORD));

  it('nothing is encrypted, and the error names the secret until it is restored', async () => {
    const { encrypt, decrypt } = await deployment(undefined);
    await expect(encrypt(PASSWORD)).rejects.toThrow('The secret table-key is gone');
    readSecret.mockResolvedValue('ours');
    expect(await decrypt(await encrypt(PASSWORD))).toBe(PASSWORD);
  });
});
