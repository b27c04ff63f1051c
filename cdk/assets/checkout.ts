/** The module "#assets" in a source checkout. The npm package uses packaged.ts instead. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { BUNDLE_NAMES } from '../stages.ts';
import { handlerBundles, LIBRARIES_FILE, librariesIn, ROOT } from './bundling.ts';
import { digestOf, entryOf } from './cache.ts';

/** What the bundles depend on. node_modules/.package-lock.json is npm's record of what is really installed. */
const SOURCES = ['core', 'lambdas', 'ssm', 'tsconfig.json', 'package-lock.json', 'node_modules/.package-lock.json'];

export const SCRIPTS = join(ROOT, 'ssm/scripts');

/** A digest of every file of replank's that affects a synthesized stack. */
export const codeDigest = () => digestOf(ROOT, ['cdk', 'statemachine', ...SOURCES]);

/** A folder for cached build output. The leading dot keeps its name apart from every cluster's folder. */
export const cacheFolder = (name: string) => join(ROOT, '.replank', `.${name}`);

function bundle(folder: string) {
  const { metafile } = buildSync(handlerBundles(folder));
  writeFileSync(join(folder, LIBRARIES_FILE), JSON.stringify(librariesIn(metafile)));
}

let bundles: ReturnType<typeof entryOf> | undefined;

/** The folder of the handlers' bundles. They are built together, and rebuilt only when an input has changed. */
export function handlers() {
  bundles ??= entryOf(
    cacheFolder('bundles'),
    JSON.stringify([BUNDLE_NAMES, digestOf(ROOT, ['cdk/assets', ...SOURCES])]),
  );
  if (!bundles.exists()) bundles.make(bundle);
  return bundles.folder;
}
