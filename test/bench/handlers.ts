/** How long each handler's bundle takes to load in a new process, at the median of five. */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { bundleOf } from '../../cdk/bundles.ts';
import { BUNDLE_NAMES } from '../../cdk/stages.ts';

const LOAD = 'await import(process.argv[1]); console.log(process.uptime())';

export async function handlers() {
  const bundles = [];
  for (const name of BUNDLE_NAMES) {
    const file = join(bundleOf(name), 'index.mjs');
    const times = [];
    for (let round = 0; round < 5; round++)
      times.push(Number((await execa(process.execPath, ['--input-type=module', '--eval', LOAD, file])).stdout));
    const seconds = Number(times.sort((a, b) => a - b)[2].toFixed(2));
    bundles.push({ name, kilobytes: Math.round(statSync(file).size / 1000), seconds });
  }
  return {
    bundles,
    missed: bundles.flatMap(({ name, seconds }) => (seconds < 1 ? [] : `${name} loads in under a second`)),
  };
}
