/** Times `replank inventory`, from the start of its process, on 100 simulated clusters of which one cannot be reached. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'es-toolkit';
import { execa } from 'execa';
import { SCENARIOS } from '../../../local/simulator/scenarios.ts';
import { entryOf } from '../../../local/simulator/shape.ts';
import { typescript } from '../../lab/servers/start.ts';
import { startAccount } from '../../sweep/account.ts';

export async function inventory() {
  const clusters = range(100).map((index) => ({ ...entryOf(`cluster-${index}`), shape: SCENARIOS.upgrade.shape }));
  const { stack, cutOff } = await startAccount(clusters);
  cutOff('cluster-7');
  const file = join(stack.folder, 'clusters.json');
  const entries = clusters.map(({ name, account, region }) => [name, { account, region, kubeconfigSecret: name }]);
  writeFileSync(file, JSON.stringify({ clusters: Object.fromEntries(entries) }));
  const { endpoint, credentials } = stack.config;
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
  };
  const [node, ...words] = typescript(new URL('../../../cli/main.ts', import.meta.url));
  const { stdout, durationMs } = await execa(node, [...words, 'inventory', '--clusters', file, '-o', 'json'], { env });
  const rows = JSON.parse(stdout).clusters;
  const seconds = Math.round(durationMs / 100) / 10;
  return {
    seconds,
    withVersion: rows.filter(({ version }) => version).length,
    unreachable: rows.filter(({ error }) => error),
    missed: seconds < 30 ? [] : ['under 30 s'],
  };
}
