import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { clearFaults, collectImage, requireLogin, serveBroken, serveNothing } from '../faults.ts';
import { REGISTRY, STATE, TO } from '../layout.ts';
import { startWriter } from '../probes/clients.ts';
import { controlPlaneNames, kubeadmConfig, manifestDigests, nodeStates, shell } from '../probes/cluster.ts';
import { apply, order, saidBy, status, untilPlannable, withSetting } from '../probes/replank.ts';
import { SYSTEM } from '../probes/staging.ts';
import { externalEtcdPids } from '../shapes/external-etcd.ts';
import { etcdOf } from '../supplies/debian.ts';
import { BROKEN_IMAGE_SAYS, tagOf } from '../supplies/images.ts';
import { up } from '../up.ts';

let pids: string[];

const etcdFlags = () => shell('cp2', "pgrep -a -x kube-apiserver | tr ' ' '\\n' | grep -e --etcd-");
const pullers = () => kubectl(['get', SYSTEM, 'daemonsets,pods', '--selector=replank/puller', '--output=name']);

/** So that the next run has to pull them. */
async function collectTarget() {
  for (const node of controlPlaneNames())
    for (const name of KUBERNETES_COMPONENTS) await collectImage(node, `${REGISTRY}/${name}:${TO}`).catch(() => {});
}

beforeAll(async () => {
  await up({ controlPlanes: 2, workers: 1, etcd: 'external' });
  pids = await externalEtcdPids();
});
afterEach(clearFaults);
afterAll(down);

test('an image that the mirror lacks stops the run before any change, and no puller is left', async () => {
  const manifests = await manifestDigests();
  const coredns = `coredns:${await tagOf('coredns', TO)}`;
  serveNothing(coredns);
  const run = await apply();
  expect(run).toMatchObject({ exitCode: 3, state: 'blocked' });
  expect(run.message).toMatch(new RegExp(`The kubelet on cp. could not pull ${REGISTRY}/${coredns}`));
  expect(await pullers()).toBe('');
  expect(await manifestDigests()).toEqual(manifests);
});

test('a broken scheduler is rolled back', async () => {
  const manifests = await manifestDigests();
  await collectTarget();
  serveBroken('cp1', `kube-scheduler:${TO}`);
  const run = await apply();
  expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
  expect(run.message).toContain(BROKEN_IMAGE_SAYS);
  expect(await manifestDigests()).toEqual(manifests);
  expect(await externalEtcdPids()).toEqual(pids);
});

test('it is upgraded from a registry that only the kubelets may use, and etcd is left alone', async () => {
  await collectTarget();
  await requireLogin();
  await withSetting(['pools', 'workers', 'strategy'], 'in-place');
  await untilPlannable();
  const [flags, { etcd }] = [await etcdFlags(), await kubeadmConfig()];
  const stopWriter = await startWriter();
  const run = await apply();
  const { acknowledged, lost } = await stopWriter();
  expect(run).toMatchObject({ exitCode: 0, state: 'succeeded' });
  expect(Object.keys(saidBy(run))).toContain(`image-needs-credentials:${REGISTRY}/kube-apiserver:${TO}`);
  expect(run.progress).toContain('through the kubelet on cp1, cp2, w1');
  expect(await pullers()).toBe('');
  expect(await nodeStates()).toEqual({ cp1: TO, cp2: TO, w1: TO });
  expect({
    lost,
    pids: await externalEtcdPids(),
    flags: await etcdFlags(),
    etcd: (await kubeadmConfig()).etcd,
  }).toEqual({ lost: [], pids, flags, etcd });
  expect(pids).toHaveLength(3);
  console.log(`${acknowledged.length} writes were acknowledged`);

  const { snapshot, backups } = await status();
  const { stdout } = await execa('sh', [
    '-c',
    `${(await etcdOf('sid')).bin}/etcdutl snapshot status -w json ${STATE}/nodes/*${backups}/etcd.db`,
  ]);
  expect({ snapshot, keys: JSON.parse(stdout).totalKey > 100 }).toEqual({
    snapshot: expect.stringContaining('s3://'),
    keys: true,
  });
  await expect(order('restore', '--yes')).rejects.toThrow('only a control plane of static pods with stacked etcd');
});
