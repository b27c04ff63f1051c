/** `plan --kubeconfig`, against the API of a simulated cluster. */
import { createServer } from 'node:http';
import { afterAll, beforeEach, expect, it, vi } from 'vitest';
import { serveKubernetes } from '../../../local/simulator/kubernetes.ts';
import { FROM, TO } from '../../../local/simulator/shape.ts';
import { World } from '../../../local/simulator/world.ts';
import { VirtualClock } from '../../../local/virtual-clock.ts';
import { onLoopback } from '../loopback.ts';
import { scratchFolder } from '../scratch-folder.ts';
import { commandLine } from './command-line.ts';

const TOKEN = 'a-very-secret-token';
const clock = new VirtualClock();
let world: World;
let metrics: string | undefined;
const methods = new Set<string>();
const api = await onLoopback(
  createServer((request, response) => {
    methods.add(request.method);
    if (request.url === '/metrics') return void response.writeHead(metrics === undefined ? 403 : 200).end(metrics);
    serveKubernetes(() => world, TOKEN)(request, response);
  }),
);
afterAll(api.close);

const folder = scratchFolder();
const kubeconfigWith = (user: object, server = api.url) =>
  folder.write(
    'config',
    JSON.stringify({
      'current-context': 'admin',
      contexts: [{ name: 'admin', context: { cluster: 'Shop (EU)', user: 'u' } }],
      clusters: [{ name: 'Shop (EU)', cluster: { server, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'u', user }],
    }),
  );
const planWith = (user: object, ...words: string[]) =>
  commandLine('plan', '--kubeconfig', kubeconfigWith(user), ...words);
const plan = (...words: string[]) => planWith({ token: TOKEN }, ...words);
const json = async (...words: string[]) => JSON.parse((await plan(...words, '-ojson')).stdout);
const ids = ({ findings }) => findings.map(({ id }) => id);

vi.stubEnv('REPLANK_CLUSTERS', `${folder.path}/absent.yaml`);
beforeEach(async () => {
  world?.end();
  world = new World(clock, { controlPlanes: 3, workers: 2 });
  metrics = '';
  await clock.skip(1);
});

it('needs no clusters file, only reads, and says what it has not checked', async () => {
  const { exitCode, stdout } = await plan('--to', TO);
  expect(stdout).toMatch(/^Clear, as far as the API shows: the upgrade of shop-eu to v1\.34\.3 has no blocker/);
  expect(stdout).toMatch(
    new RegExp(`kubelet +cp1, cp2, cp3, w1, w2 +${FROM} +${TO}.*NOT CHECKED\n- The rehearsal`, 's'),
  );
  expect([exitCode, [...methods]]).toEqual([0, ['GET']]);
  const result = await json('--to', TO);
  expect(result).toMatchObject({ cluster: 'shop-eu', to: TO, rehearsal: { ran: false } });
  expect(result).not.toHaveProperty('planId');
});

it('finds a downgrade, and a removed API that can be overridden', async () => {
  expect(ids(await json('--to', 'v1.32.3'))).toContainEqual(expect.stringMatching(/^downgrade:/));
  metrics =
    'apiserver_requested_deprecated_apis{group="a.test",removed_release="1.34",resource="things",version="v1beta1"} 1\n';
  const id = 'removed-api:a.test/v1beta1/things';
  expect(ids(await json('--to', TO))).toContain(id);
  expect([(await plan('--to', TO)).exitCode, (await plan('--to', TO, '--override', id)).exitCode]).toEqual([3, 0]);
});

it('lists removed APIs as not checked if the credential may not read the metrics', async () => {
  metrics = undefined;
  expect((await json('--to', TO)).unchecked).toContainEqual(expect.stringContaining('may not read /metrics'));
});

it('shows the versions, and changes nothing, without --to', async () => {
  expect(await json()).toMatchObject({
    to: FROM,
    changes: [],
    versions: expect.arrayContaining([expect.objectContaining({ component: 'etcd' })]),
  });
});

it("runs the kubeconfig's exec plugin, and quotes no credential when that or the API fails", async () => {
  const plugin = (printed: string) => ({
    exec: { command: process.execPath, args: ['-e', `console.log('${printed}')`] },
  });
  expect((await planWith(plugin(`{"status":{"token":"${TOKEN}"}}`), '--to', TO)).exitCode).toBe(0);
  const failures = [await planWith(plugin(TOKEN), '--to', TO), await planWith({ token: `${TOKEN}-old` }, '--to', TO)];
  expect(failures).toMatchObject([
    { exitCode: 2 },
    { exitCode: 3, stdout: expect.stringContaining('api-unreachable') },
  ]);
  expect(JSON.stringify(failures)).not.toContain(TOKEN.slice(0, 8));
});

it.each([
  ['--to 1.34', /Name a full version, such as v1\.34\.3, or add --ssh/],
  [`--to ${TO} --keep etcd`, /"keep" has to read the nodes\. Add --ssh/],
])('refuses %s', async (line, message) => {
  expect(await plan(...line.split(' '))).toEqual({ exitCode: 2, stdout: '', stderr: expect.stringMatching(message) });
});
