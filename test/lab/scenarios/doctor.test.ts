import { readFile, writeFile } from 'node:fs/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { readClustersFile } from '../../../cdk/clusters-file.ts';
import { kubectl, replank } from '../commands.ts';
import { down } from '../down.ts';
import { cutOff } from '../faults.ts';
import { HUB, REGION, STATE } from '../layout.ts';
import { get, shell } from '../probes/cluster.ts';
import { doctor, withServer, withSetting, withValue } from '../probes/replank.ts';
import { withObjects } from '../probes/staging.ts';
import { KUBECONFIG } from '../registration.ts';
import { up } from '../up.ts';

const withEndpoint = (key: string, value: string) => withValue(KUBECONFIG, ['clusters', 0, 'cluster', key], value);

beforeAll(() => up({ controlPlanes: 1, workers: 1 }));
afterAll(down);

test('finds nothing wrong with a cluster that is set up', async () => {
  const { exitCode, checks } = await doctor();
  expect([exitCode, checks.length, checks.filter(({ state }: { state: string }) => state !== 'ok')]).toEqual([
    0,
    13,
    [],
  ]);
});

test.for<[string, string, RegExp, () => Promise<unknown>]>([
  [
    'secret',
    'a secret that is no kubeconfig',
    /is unusable/,
    async () => {
      const original = await readFile(KUBECONFIG);
      onTestFinished(() => writeFile(KUBECONFIG, original));
      await writeFile(KUBECONFIG, '{');
    },
  ],
  [
    'dns',
    'a name that does not resolve',
    /api\.lab\.invalid does not resolve.*publish the name/,
    () => withServer('https://api.lab.invalid:6443', { relayed: false }),
  ],
  ['tcp', 'a closed port', /refuses connections on port 6444.*listener/, () => withServer(`https://${HUB}:6444`)],
  [
    'tcp',
    'an address that does not answer',
    /cannot be reached.*security group/,
    () => withServer('https://10.77.0.99:6443'),
  ],
  [
    'tls',
    'a name that the certificate lacks',
    /ALTNAME.*certSANs/,
    () => withEndpoint('tls-server-name', 'other.lab.example'),
  ],
  [
    'tls',
    'the wrong CA',
    /certificate-authority-data/,
    async () =>
      withEndpoint('certificate-authority-data', await shell('cp1', 'base64 -w0 /etc/kubernetes/pki/etcd/ca.crt')),
  ],
  [
    'credential',
    'a token that was revoked',
    /rejects the credential.*kube-system\/replank/,
    () => withValue(KUBECONFIG, ['users', 0, 'user', 'token'], 'revoked'),
  ],
  [
    'rbac',
    'a right that is missing',
    /may not get configmaps kubeadm-config.*replank rbac/,
    async () => {
      onTestFinished(
        async () =>
          void (await kubectl(
            ['apply', '-f', '-'],
            String((await replank(['rbac', '--surge-single-replicas'])).stdout),
          )),
      );
      await kubectl(['delete', '--namespace=kube-system', 'rolebinding/replank']);
    },
  ],
  ['identity', 'another cluster', /is another cluster.*uid:/, () => withSetting(['uid'], crypto.randomUUID())],
  [
    'tags',
    'an instance without the tag',
    /untagged \(i-0123\).*replank:cluster=lab/,
    () =>
      withObjects({
        apiVersion: 'v1',
        kind: 'Node',
        metadata: { name: 'untagged' },
        spec: { providerID: 'aws:///a/i-0123' },
      }),
  ],
  [
    'agents',
    'an agent that is down',
    /not connected on w1 \(i-.*AmazonSSMManagedInstanceCore/,
    async () => onTestFinished(await cutOff('w1')),
  ],
])('blames %s, and nothing else, for %s', async ([name, , words, stage]) => {
  await stage();
  const { exitCode, checks } = await doctor();
  const failed = checks.filter(({ state }: { state: string }) => state === 'failed');
  expect({ exitCode, failed }).toMatchObject({ exitCode: 3, failed: [{ name }] });
  expect(`${failed[0].detail} ${failed[0].remedy}`).toMatch(words);
});

test("init describes the cluster from its administrator's kubeconfig", async () => {
  const file = `${STATE}/first.yaml`;
  await replank(['init', 'first', '--clusters', file, '--account', '012345678901']);
  const { uid } = (await get('namespace/kube-system')).metadata;
  expect(readClustersFile(file)).toMatchObject([
    { name: 'first', account: '012345678901', region: REGION, settings: { uid } },
  ]);
});
