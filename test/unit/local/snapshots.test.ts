import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { GetObjectCommand, HeadObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { afterAll, expect, it } from 'vitest';
import { listen } from '../../../local/endpoint.ts';
import { expireSnapshots, snapshots } from '../../../local/services/snapshots.ts';
import { scratchFolder } from '../scratch-folder.ts';

const CHECKSUM = 'x-amz-checksum-sha256';

const folder = scratchFolder();
const signer = { region: 'us-east-1', credentials: { accessKeyId: 'ours', secretAccessKey: 'local' }, now: Date.now };
const server = await listen('127.0.0.1', 'ours', snapshots(folder.path, signer));
afterAll(server.close);

const s3 = (accessKeyId = 'ours', secretAccessKey = 'local') =>
  new S3Client({ endpoint: server.url, credentials: { accessKeyId, secretAccessKey } });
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

it('neither overwrites a snapshot nor hands it out for its upload URL', async () => {
  const { url } = await upload('c3', 'first');
  await upload('c3', 'second');
  expect(readFileSync(join(folder.path, objectOf('c3').Key), 'utf8')).toBe('first');
  expect((await fetch(url)).status).toBe(403);
});

it('hands a snapshot out for a download URL, unless that is forged or has expired', async () => {
  await upload('d4-2', 'snapshot');
  const download = async (client: S3Client, signingDate = new Date()) =>
    fetch(await getSignedUrl(client, new GetObjectCommand(objectOf('d4-2')), { signingDate }));
  expect(await (await download(s3())).text()).toBe('snapshot');
  expect((await download(s3('ours', 'guessed'))).status).toBe(403);
  expect((await download(s3(), new Date(Date.now() - 3_600_000))).status).toBe(403);
});

it('expires only snapshots that are past their retention', async () => {
  const [old, young] = ['e5', 'f6'].map((run) => join(folder.path, 'lab', run));
  await Promise.all([upload('e5', 'old'), upload('f6', 'young')]);
  const then = new Date(Date.now() - 31 * 86_400_000);
  utimesSync(old, then, then);
  await expireSnapshots(join(folder.path, 'lab'), 30);
  expect([old, young].map(existsSync)).toEqual([false, true]);
});

it('refuses a URL that was signed with another credential', async () => {
  expect((await upload('d4', 'snapshot', { client: s3('theirs') })).status).toBe(403);
});
