import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { HeadObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { afterAll, expect, it } from 'vitest';
import { listen } from '../../../local/endpoint.ts';
import { snapshots } from '../../../local/services/snapshots.ts';
import { scratchFolder } from '../scratch-folder.ts';

const CHECKSUM = 'x-amz-checksum-sha256';

const folder = scratchFolder();
const server = await listen('127.0.0.1', 'ours', snapshots(folder.path));
afterAll(server.close);

const s3 = (accessKeyId = 'ours') =>
  new S3Client({ endpoint: server.url, credentials: { accessKeyId, secretAccessKey: 'local' } });
const checksumOf = (text: string) => createHash('sha256').update(text).digest('base64');
const objectOf = (run: string) => ({ Bucket: 'snapshots', Key: `lab/${run}/etcd.db` });
const head = (run: string) => s3().send(new HeadObjectCommand({ ...objectOf(run), ChecksumMode: 'ENABLED' }));

/** Uploads as a node does, to a URL that was signed for the snapshot that it took. */
async function upload(run: string, taken: string, { sent = taken, client = s3() } = {}) {
  const command = new PutObjectCommand({ ...objectOf(run), ChecksumSHA256: checksumOf(taken) });
  const url = await getSignedUrl(client, command, { unhoistableHeaders: new Set([CHECKSUM]) });
  const { status } = await fetch(url, { method: 'PUT', body: sent, headers: { [CHECKSUM]: checksumOf(taken) } });
  return { status, url };
}

it('stores a snapshot, and reports its size and checksum', async () => {
  expect((await upload('a1', 'snapshot')).status).toBe(200);
  expect(await head('a1')).toMatchObject({ ContentLength: 8, ChecksumSHA256: checksumOf('snapshot') });
});

it('refuses content that does not match its checksum, and keeps none of it', async () => {
  expect((await upload('b2', 'snapshot', { sent: 'snapsh' })).status).toBe(400);
  await expect(head('b2')).rejects.toMatchObject({ name: 'NotFound' });
  expect(readdirSync(join(folder.path, 'lab/b2'))).toEqual([]);
});

it('neither overwrites a snapshot nor hands it out', async () => {
  const { url } = await upload('c3', 'first');
  await upload('c3', 'second');
  expect(readFileSync(join(folder.path, objectOf('c3').Key), 'utf8')).toBe('first');
  expect((await fetch(url)).status).toBe(405);
});

it('refuses a URL that was signed with another credential', async () => {
  expect((await upload('d4', 'snapshot', { client: s3('theirs') })).status).toBe(403);
});
