import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, rename, rm, stat } from 'node:fs/promises';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';

const CHECKSUM = 'x-amz-checksum-sha256';

async function checksumOf(file: string) {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('base64');
}

/** S3, as far as a snapshot needs it: a PUT with a checksum, and a HEAD. Nothing can be read back, or overwritten. */
export function snapshots(folder: string): RequestListener {
  async function serve(request: IncomingMessage, response: ServerResponse) {
    const key = /^\/\w+\/([a-z0-9-]+\/[0-9a-f]+\/etcd\.db)(\?|$)/.exec(request.url ?? '')?.[1];
    if (!key) return 404;
    const file = join(folder, key);
    const stored = await stat(file).catch(() => undefined);
    if (request.method === 'HEAD') {
      if (!stored) return 404;
      response.setHeader('Content-Length', stored.size).setHeader(CHECKSUM, await checksumOf(file));
      return 200;
    }
    if (request.method !== 'PUT') return 405;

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
