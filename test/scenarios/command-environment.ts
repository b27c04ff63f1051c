import { vi } from 'vitest';
import { SIMULATED } from '../../local/simulator/shape.ts';
import type { Trials } from '../sweep/trial.ts';
import { commandLine } from '../unit/cli/command-line.ts';
import { scratchFolder } from '../unit/scratch-folder.ts';

/** Sets the environment in which the command reaches this simulation. Returns the folder that has its clusters file. */
export function pointCommandAt({ config: { endpoint, credentials } }: Trials['simulation']) {
  vi.stubEnv('AWS_ENDPOINT_URL', endpoint);
  vi.stubEnv('AWS_ACCESS_KEY_ID', credentials.accessKeyId);
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', credentials.secretAccessKey);
  const folder = scratchFolder();
  const entry = `{ account: "${SIMULATED.account}", region: ${SIMULATED.region}, kubeconfigSecret: k }`;
  vi.stubEnv('REPLANK_CLUSTERS', folder.write('clusters.yaml', `clusters:\n  simulated: ${entry}`));
  return folder;
}

/** Runs a command on the simulated cluster. */
export const replank = (verb: string, ...words: string[]) => commandLine(verb, 'simulated', ...words);

/** The same, with its JSON output beside its exit code. */
export async function replankJson(verb: string, ...words: string[]) {
  const { exitCode, stdout, stderr } = await replank(verb, ...words, '-ojson');
  return { exitCode, stderr, ...JSON.parse(stdout || '{}') };
}
