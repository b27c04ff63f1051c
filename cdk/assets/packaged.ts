/** The module "#assets" in the npm package, where the built handlers and the scripts are in sibling folders. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type * as checkout from './checkout.ts';

/** tools/build.ts defines this constant. */
declare const CODE_DIGEST: string;

const DIST = fileURLToPath(new URL('..', import.meta.url));

export const SCRIPTS: typeof checkout.SCRIPTS = join(DIST, 'documents');

export const codeDigest: typeof checkout.codeDigest = () => CODE_DIGEST;

/** An installed package may be read-only, so the cache is a temporary folder that is deleted on exit. */
export const cacheFolder: typeof checkout.cacheFolder = (name) => {
  const folder = mkdtempSync(join(tmpdir(), `replank-${name}-`));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
};

export const handlers: typeof checkout.handlers = () => join(DIST, 'handlers');
