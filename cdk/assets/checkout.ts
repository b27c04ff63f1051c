/** What "#assets" is in a checkout, which runs from its sources. The package has packaged.ts in its place. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { BUNDLE_NAMES } from '../stages.ts';
import { handlerBundles, LIBRARIES_FILE, librariesIn, ROOT } from './bundling.ts';
import { digestOf, entryOf } from './cache.ts';

/** The second lockfile is npm's record of what it did install. */
const IN_HANDLERS = ['core', 'lambdas', 'ssm', 'tsconfig.json', 'package-lock.json', 'node_modules/.package-lock.json'];

export const SCRIPTS = join(ROOT, 'ssm/scripts');

/** Changes with anything in replank that bears on a synthesized stack. */
export const codeDigest = () => digestOf(ROOT, ['cdk', 'statemachine', ...IN_HANDLERS]);

/** A folder for what is slow to make. No cluster's name begins with a dot. */
export const cacheFolder = (name: string) => join(ROOT, '.replank', `.${name}`);

function bundle(folder: string) {
  const { metafile } = buildSync(handlerBundles(folder));
  writeFileSync(join(folder, LIBRARIES_FILE), JSON.stringify(librariesIn(metafile)));
}

let bundles: ReturnType<typeof entryOf> | undefined;

/** The folder of the handlers' bundles. They are made together, and again only when something in them has changed. */
export function handlers() {
  bundles ??= entryOf(
    cacheFolder('bundles'),
    JSON.stringify([BUNDLE_NAMES, digestOf(ROOT, ['cdk/assets', ...IN_HANDLERS])]),
  );
  if (!bundles.exists()) bundles.make(bundle);
  return bundles.folder;
}
