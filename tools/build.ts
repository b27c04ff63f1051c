/** Makes dist/, which is all that the package holds. npm runs this before it packs. A checkout never reads dist/. */
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import { execa } from 'execa';
import { FOR_NODE, LIBRARIES_FILE, librariesIn, REQUIRE, ROOT } from '../cdk/assets/bundling.ts';
import { codeDigest, handlers, SCRIPTS } from '../cdk/assets/checkout.ts';
import manifest from '../package.json' with { type: 'json' };
import { noticesFor } from './notices.ts';

const DIST = join(ROOT, 'dist');

/** Whatever is not installed with the package is bundled into it. */
const PACKAGED = {
  ...FOR_NODE,
  external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }),
  // "module" is a default that naming any condition would drop.
  conditions: ['replank-package', 'module'],
} satisfies BuildOptions;
const define = { CODE_DIGEST: JSON.stringify(codeDigest()) };

/** CommonJS, which every kind of CDK app can load, Jest's tests too. Its exports can be imported by name. */
const construct = () =>
  build({
    ...PACKAGED,
    entryPoints: ['cdk/index.ts'],
    outdir: join(DIST, 'construct'),
    format: 'cjs',
    define: { ...define, 'import.meta.url': 'importMetaUrl' },
    banner: { js: "'use strict';\nconst importMetaUrl = require('node:url').pathToFileURL(__filename);" },
  });

/** The CLI and the CDK app, split into chunks so that a command loads only what it uses. */
const commands = () =>
  build({
    ...PACKAGED,
    entryPoints: { replank: 'cli/main.ts', 'replank-app': 'cdk/app.ts' },
    outdir: join(DIST, 'bin'),
    outExtension: { '.js': '.mjs' },
    format: 'esm',
    splitting: true,
    // write-file-atomic is CommonJS, and names its temporary files after its own path.
    define: { ...define, __filename: 'import.meta.filename' },
    banner: { js: `#!/usr/bin/env node\n${REQUIRE}` },
  });

const declarations = () =>
  execa('tsc', ['--project', 'tools/tsconfig.declarations.json'], { cwd: ROOT, preferLocal: true, stdio: 'inherit' });

rmSync(DIST, { recursive: true, force: true });
const [, ...builds] = await Promise.all([declarations(), construct(), commands()]);
// This file marks the construct and its declarations as CommonJS.
writeFileSync(join(DIST, 'construct/package.json'), '{ "type": "commonjs" }\n');
cpSync(SCRIPTS, join(DIST, 'documents'), { recursive: true });
// The same bundles that the checkout runs and tests.
cpSync(handlers(), join(DIST, 'handlers'), { recursive: true, filter: (path) => !path.endsWith(LIBRARIES_FILE) });

const libraries = [
  ...JSON.parse(readFileSync(join(handlers(), LIBRARIES_FILE), 'utf8')),
  ...builds.flatMap(({ metafile }) => librariesIn(metafile)),
];
writeFileSync(join(DIST, 'THIRD-PARTY-NOTICES.txt'), noticesFor(libraries));
