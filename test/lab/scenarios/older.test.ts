import { afterAll, beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { REGISTRY } from '../layout.ts';
import { get, kubeadmConfig, nodeStates, shell } from '../probes/cluster.ts';
import { blockersOf, plan, requested, saidBy, status, untilPlannable } from '../probes/replank.ts';
import { SYSTEM } from '../probes/staging.ts';
import { up } from '../up.ts';

const REMOVED = 'removed-api:flowcontrol.apiserver.k8s.io/v1beta3/flowschemas';

beforeAll(async () => {
  await up({ controlPlanes: 1, workers: 0, version: 'v1.31.4' });
  // As an older kubeadm would have left it.
  const { clusterName, controlPlaneEndpoint, etcd, imageRepository, kind, kubernetesVersion, networking } =
    await kubeadmConfig();
  const ClusterConfiguration = stringify({
    apiVersion: 'kubeadm.k8s.io/v1beta3',
    clusterName,
    controlPlaneEndpoint,
    etcd,
    imageRepository,
    kind,
    kubernetesVersion,
    networking,
    scheduler: { extraArgs: { 'bind-address': '127.0.0.1' } },
  });
  await kubectl([
    'patch',
    SYSTEM,
    'configmap/kubeadm-config',
    '--patch',
    JSON.stringify({ data: { ClusterConfiguration } }),
  ]);
});
afterAll(down);

test('a client that calls an API which the target removes is a blocker, from the moment that it does', async () => {
  expect(blockersOf(await plan('1.32'))).toEqual([]);
  await kubectl(['get', 'flowschemas.v1beta3.flowcontrol.apiserver.k8s.io']);
  const result = await plan('1.32');
  expect(blockersOf(result).map(({ id }) => id)).toEqual([REMOVED]);
  expect(saidBy(result)[REMOVED]).toContain(
    `Kubernetes 1.32 removes ${REMOVED.split(':')[1]}, and the API server on cp1`,
  );
});

test('a new version, another repository, flags and a volume go out together, from a v1beta3 configuration', async () => {
  const before = await kubeadmConfig();
  const repository = `${REGISTRY}/second`;
  const volume = { hostPath: '/var/log/audit', mountPath: '/var/log/audit', pathType: 'DirectoryOrCreate' };
  const run = await requested('apply', {
    to: 'v1.32.3',
    override: [REMOVED],
    configuration: {
      imageRepository: repository,
      etcd: { extraArgs: { 'quota-backend-bytes': 4_000_000_000 } },
      apiServer: { extraArgs: { 'cloud-provider': 'external' }, extraVolumes: { audit: volume } },
    },
  });
  expect(run).toMatchObject({ exitCode: 0, state: 'succeeded' });
  expect(await nodeStates()).toEqual({ cp1: 'v1.32.3' });
  expect((await status()).overrides).toMatchObject([{ finding: REMOVED }]);

  const { items } = await get(SYSTEM, 'pods');
  for (const { spec } of items) expect(spec.containers[0].image).toContain(`${repository}/`);
  expect(await shell('cp1', 'pgrep -ax etcd; ls -d /var/log/audit')).toContain('--quota-backend-bytes=4000000000');
  expect(await kubeadmConfig()).toMatchObject({
    ...before,
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kubernetesVersion: 'v1.32.3',
    imageRepository: repository,
    etcd: { local: { ...before.etcd.local, extraArgs: [{ name: 'quota-backend-bytes', value: '4000000000' }] } },
    apiServer: {
      extraArgs: [{ name: 'cloud-provider', value: 'external' }],
      extraVolumes: [{ name: 'audit', ...volume }],
    },
    scheduler: { extraArgs: [{ name: 'bind-address', value: '127.0.0.1' }] },
  });
});

test('--cloud-provider blocks the way to v1.33, until the request removes it', async () => {
  await untilPlannable('--to=v1.32.3');
  expect(blockersOf(await plan('v1.33.4'))).toMatchObject([
    { id: 'flag-rejected:cp1/kube-apiserver', message: expect.stringContaining('unknown flag: --cloud-provider') },
  ]);
  expect(
    blockersOf(
      await requested('plan', { to: '1.33', configuration: { apiServer: { extraArgs: { 'cloud-provider': null } } } }),
    ),
  ).toEqual([]);
});
