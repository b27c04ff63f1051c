import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { STAGE_NAMES, type Stage } from './stages.ts';

let folder: string | undefined;

/** The folder with a stage's bundle. All stages are bundled together, once for however many stacks there are. */
export function bundleOf(stage: Stage) {
  if (!folder) {
    const outdir = mkdtempSync(join(tmpdir(), 'replank-'));
    process.once('exit', () => rmSync(outdir, { recursive: true, force: true }));
    buildSync({
      absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
      entryPoints: Object.fromEntries(
        STAGE_NAMES.map((name) => [`${name}/index`, `lambdas/stages/${name}/handler.ts`]),
      ),
      outdir,
      outExtension: { '.js': '.mjs' },
      bundle: true,
      platform: 'node',
      format: 'esm',
      // The oldest Node that runs them, which is with --local.
      target: 'node20',
      // The SDK's ES modules let unused commands drop out.
      mainFields: ['module', 'main'],
      // Names stay as they are, for the sake of stack traces.
      minifyWhitespace: true,
      lineLimit: 200,
      banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
      logLevel: 'error',
    });
    folder = outdir;
  }
  return join(folder, stage);
}
