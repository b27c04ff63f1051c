/** `inventory` and `fleet --dry-run`, on three simulated clusters of one deployment. */
import { expect, it, vi } from 'vitest';
import { stringify } from 'yaml';
import { entryOf, FROM, TO } from '../../local/simulator/shape.ts';
import { startAccount } from '../sweep/account.ts';
import { commandLine } from '../unit/cli/command-line.ts';
import { scratchFolder } from '../unit/scratch-folder.ts';
import { named, shapeOf } from './rig.ts';

const shapes = {
  ready: shapeOf('single'),
  behind: shapeOf('single', { workersAt: 'v1.32.3' }),
  edited: shapeOf('single'),
};
const entries = Object.entries(shapes).map(([name, shape]) => ({ ...entryOf(name), shape }));
const { stack, worlds, cutOff, connection } = await startAccount(entries);

const place = ({ account, region }) => ({ account, region, kubeconfigSecret: 'k' });
const clusters = Object.fromEntries(
  [...entries, entryOf('undeployed')].map((each) => [each.name, { ...place(each), labels: { name: each.name } }]),
);
vi.stubEnv('REPLANK_CLUSTERS', scratchFolder().write('clusters.yaml', stringify({ clusters })));
vi.stubEnv('AWS_ENDPOINT_URL', stack.config.endpoint);
vi.stubEnv('AWS_ACCESS_KEY_ID', stack.config.credentials.accessKeyId);
vi.stubEnv('AWS_SECRET_ACCESS_KEY', stack.config.credentials.secretAccessKey);

it('a dry run plans every cluster, says which would block, and changes none', async () => {
  named(worlds.get('edited'), 'w1').running = false;
  const { exitCode, stdout } = await commandLine('fleet', '--to', TO, '--dry-run', '-l', 'name in (ready,edited)');
  expect(stdout).toMatch(
    /^Blocked: 1 of 2 clusters would stop the rollout.*1 +ready +ready +about .*2 +edited +blocked +.*w1/s,
  );
  expect([exitCode, await connection.runs.lastOf('ready')]).toEqual([3, undefined]);
  named(worlds.get('edited'), 'w1').running = true;
});

it('the inventory has live versions, the last plan and the newest backup, and a row for what it cannot read', async () => {
  named(worlds.get('ready'), 'w1').kubeletConfiguration += 'maxPods: 30\n';
  for (const verb of ['plan', 'backup']) expect((await commandLine(verb, 'ready')).exitCode).toBe(0);
  cutOff('edited');
  const { exitCode, stdout } = await commandLine('inventory', '-ojson');
  const time = expect.stringMatching(/^20\d\d-/);
  expect([exitCode, JSON.parse(stdout).clusters]).toMatchObject([
    0,
    [
      {
        cluster: 'ready',
        version: FROM,
        endOfLife: '2026-06-28',
        certificatesExpireAt: time,
        newestBackupAt: time,
        drift: ['kubelet-config-drift:maxPods'],
      },
      { cluster: 'behind', versions: { kubelets: ['v1.32.3', FROM] }, drift: ['kubelet v1.32.3 on w1'] },
      { cluster: 'edited', error: expect.stringContaining('no answer') },
      { cluster: 'undeployed', error: expect.stringContaining('does not know "undeployed"') },
    ],
  ]);
  expect((await commandLine('inventory', '-l', 'name=behind')).stdout).toMatch(
    /^CLUSTER +CONTROL PLANE.*\nbehind +v1\.33\.4 +v1\.32\.3,v1\.33\.4 .*\(past\)/,
  );
});

it("a backup's record that cannot be read is an error in that cluster's row alone", async () => {
  const runId = await connection.runs.journalOf('ready').runWithLatestSnapshot();
  await connection.runs.recordsOf(runId).put('snapshot', 'damaged', {});
  const { stdout } = await commandLine('inventory', '-ojson', '-l', 'name in (ready,behind)');
  const [ready, behind] = JSON.parse(stdout).clusters;
  expect([ready.version, ready.error, behind.version, behind.error]).toEqual([
    FROM,
    expect.any(String),
    FROM,
    undefined,
  ]);
});
