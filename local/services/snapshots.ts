import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';

const CHECKSUM = 'x-amz-checksum-sha256';

interface Signer {
  region: string;
  credentials: { accessKeyId: string; secretAccessKey: string };
  now(): number;
}

async function checksumOf(file: string) {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('base64');
}

function validityOf(searchParams: URLSearchParams) {
  const signingDate = new Date(
    (searchParams.get('X-Amz-Date') ?? '').replace(/^(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'),
  );
  const expiresIn = Number(searchParams.get('X-Amz-Expires'));
  return { signingDate, expiresIn, until: signingDate.getTime() + expiresIn * 1000 };
}

/** Checks a download's signature. The access key id is not enough, because every upload URL reveals it. */
async function isSigned({ url = '', headers }: IncomingMessage, { region, credentials, now }: Signer) {
  const { origin, pathname, searchParams } = new URL(url, `http://${headers.host}`);
  const [, Bucket, ...key] = pathname.split('/');
  const { signingDate, expiresIn, until } = validityOf(searchParams);
  if (!(now() <= until)) return false;
  const client = new S3Client({ endpoint: origin, region, credentials });
  const expected = await getSignedUrl(client, new GetObjectCommand({ Bucket, Key: key.join('/') }), {
    signingDate,
    expiresIn,
  });
  return new URL(expected).searchParams.get('X-Amz-Signature') === searchParams.get('X-Amz-Signature');
}

/** The part of S3 that snapshots need: PUT with a checksum, HEAD, and presigned GET. No object can be overwritten. */
export function snapshots(folder: string, signer: Signer): RequestListener {
  async function serve(request: IncomingMessage, response: ServerResponse) {
    const key = /^\/\w+\/([a-z0-9-]+\/(?:[0-9a-f]+(?:-\d+)?\/etcd\.db|doctor\.txt))(\?|$)/.exec(request.url ?? '')?.[1];
    if (!key) return 404;
    const file = join(folder, key);
    const stored = await stat(file).catch(() => undefined);
    if (request.method === 'HEAD') {
      if (!stored) return 404;
      response.setHeader('Content-Length', stored.size);
      if (request.headers['x-amz-checksum-mode'] === 'ENABLED') response.setHeader(CHECKSUM, await checksumOf(file));
      return 200;
    }
    if (request.method === 'GET') {
      if (!(await isSigned(request, signer))) return 403;
      if (!stored) return 404;
      await pipeline(createReadStream(file), response, { end: false });
      return 200;
    }
    if (request.method !== 'PUT') return 405;
    if (signer.now() > validityOf(new URLSearchParams(request.url?.split('?')[1])).until) return 403;

    const draft = `${file}.${crypto.randomUUID()}`;
    await mkdir(dirname(file), { recursive: true });
    try {
      await pipeline(request, createWriteStream(draft, { mode: 0o600 }));
      if ((await checksumOf(draft)) !== request.headers[CHECKSUM]) return 400;
      if (!stored) await rename(draft, file);
      return 200;
    } finally {
      await rm(draft, { force: true });
    }
  }

  return async (request, response) => {
    response.statusCode = await serve(request, response).catch(() => 500);
    response.end();
  };
}

/** Deletes old snapshots, as the bucket's lifecycle rule does. */
export async function expireSnapshots(folder: string, days: number) {
  for (const name of await readdir(folder).catch(() => [])) {
    const { mtimeMs } = await stat(join(folder, name));
    if (Date.now() - mtimeMs > days * 86_400_000) await rm(join(folder, name), { recursive: true });
  }
}
