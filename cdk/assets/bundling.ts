import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { BuildOptions, Metafile } from 'esbuild';
import { BUNDLE_NAMES } from '../stages.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** What CommonJS libraries expect to find, inside an ES module. */
export const REQUIRE =
  "import { createRequire as requireFor } from 'node:module'; const require = requireFor(import.meta.url);";

export const FOR_NODE = {
  absWorkingDir: ROOT,
  bundle: true,
  platform: 'node',
  // The oldest Node that runs them, which is with --local.
  target: 'node20',
  // The SDK's ES modules let unused commands drop out.
  mainFields: ['module', 'main'],
  metafile: true,
  logLevel: 'error',
} satisfies BuildOptions;

/** A function's entry point is the file NAME.handler.ts, beside its logic. */
function entryPoints() {
  const files = readdirSync(join(ROOT, 'lambdas'), { recursive: true, encoding: 'utf8' });
  return BUNDLE_NAMES.map((name) => {
    const file = files.find((each) => basename(each) === `${name}.handler.ts`);
    if (!file) throw new Error(`There is no file ${name}.handler.ts under lambdas/.`);
    return { in: join('lambdas', file), out: `${name}/index` };
  });
}

/** How each handler becomes `outdir`/NAME/index.mjs. */
export const handlerBundles = (outdir: string) =>
  ({
    ...FOR_NODE,
    entryPoints: entryPoints(),
    outdir,
    outExtension: { '.js': '.mjs' },
    format: 'esm',
    // Names stay as they are, for the sake of stack traces.
    minifyWhitespace: true,
    lineLimit: 200,
    banner: { js: REQUIRE },
  }) satisfies BuildOptions;

const LIBRARY = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

/** The folders of the libraries that a build took code from. */
export function librariesIn({ outputs }: Metafile) {
  const folders = Object.values(outputs)
    .flatMap(({ inputs }) => Object.entries(inputs))
    .flatMap(([path, { bytesInOutput }]) => (bytesInOutput > 0 && LIBRARY.exec(path)?.[0]) || []);
  return [...new Set(folders)];
}

/** A file beside the handlers' bundles: the folders of their libraries. */
export const LIBRARIES_FILE = 'libraries.json';
