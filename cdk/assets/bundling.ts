import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { uniq } from 'es-toolkit';
import type { BuildOptions, Metafile } from 'esbuild';
import { BUNDLE_NAMES } from '../stages.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Defines `require` inside an ES module, for the CommonJS libraries that are bundled into it. */
export const REQUIRE =
  "import { createRequire as requireFor } from 'node:module'; const require = requireFor(import.meta.url);";

export const FOR_NODE = {
  absWorkingDir: ROOT,
  bundle: true,
  platform: 'node',
  // With --local the bundles run on the user's own Node, which may be as old as 20.
  target: 'node20',
  // Prefer the AWS SDK's ES modules, from which esbuild can drop unused commands.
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

/** The esbuild options that bundle each handler as `outdir`/NAME/index.mjs. */
export const handlerBundles = (outdir: string) =>
  ({
    ...FOR_NODE,
    entryPoints: entryPoints(),
    outdir,
    outExtension: { '.js': '.mjs' },
    format: 'esm',
    // Identifiers are not minified, so that stack traces stay readable.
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
  return uniq(folders);
}

/** This file is written beside the handlers' bundles, and lists the folders of the bundled libraries. */
export const LIBRARIES_FILE = 'libraries.json';
