import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { clearFaults, collectImage, serveBroken } from '../faults.ts';
import { FROM, REGISTRY, TO } from '../layout.ts';
import { startWriter } from '../probes/clients.ts';
import { allAt, kubeadmConfig, manifestDigests, nodeStates, runningVersions } from '../probes/cluster.ts';
import { apply, order, plan, requested, saidBy, untilPlannable } from '../probes/replank.ts';
import { etcdOf } from '../supplies/debian.ts';
import { up } from '../up.ts';

/** Its probes are not the ones that kubeadm renders, and it needs them for as long as it stays on 3.4. */
const OLD_PROBES = '--drop=etcd';
const NODES = ['cp1', 'cp2', 'cp3'];

let etcd: Awaited<ReturnType<typeof up>> & { oldest: string };

const served = async () => {
  const { minor, emulationMinor } = JSON.parse(await kubectl(['get', '--raw=/version']));
  return { minor, emulationMinor };
};

async function expectEverywhere(version: string, etcdTag: string) {
  for (const node of NODES) expect(await runningVersions(node)).toEqual(allAt(version, etcdTag));
}

beforeAll(async () => {
  etcd = { ...(await up({ controlPlanes: 3, workers: 0, etcd: '3.4' })), oldest: (await etcdOf('bookworm')).tag };
});
afterEach(clearFaults);
afterAll(down);

test('a member that has run etcd 3.5 among members on 3.4 goes back', async () => {
  const manifests = await manifestDigests();
  for (const node of NODES) serveBroken(node, `kube-apiserver:${TO}`);
  const run = await apply(TO, OLD_PROBES);
  expect(run).toMatchObject({
    exitCode: 4,
    state: 'rolled-back',
    progress: expect.stringMatching(/✓.*Roll back: Change etcd/),
  });
  expect(await manifestDigests()).toEqual(manifests);
  await expectEverywhere(FROM, etcd.oldest);
  for (const node of NODES) await collectImage(node, `${REGISTRY}/kube-apiserver:${TO}`);
});

test('an alpha gate rules emulation out', async () => {
  const configuration = { apiServer: { extraArgs: { 'feature-gates': 'APIServingWithRoutine=true' } } };
  expect(
    saidBy(await requested('plan', { to: TO, reversible: true, configuration }))['not-reversible:cp1/kube-apiserver'],
  ).toMatch(/^blocker: .*APIServingWithRoutine/);
});

test('a soak is rolled back, and keeps what was written during it', async () => {
  await untilPlannable(OLD_PROBES);
  const manifests = await manifestDigests();
  const stopWriter = await startWriter();
  expect(await apply(TO, '--reversible', OLD_PROBES)).toMatchObject({
    exitCode: 3,
    state: 'parked',
    message: expect.stringContaining('replank commit lab'),
  });
  await expectEverywhere(TO, etcd.oldest);
  expect(await served()).toEqual({ minor: '34', emulationMinor: '33' });
  expect(await nodeStates()).toEqual({ cp1: FROM, cp2: FROM, cp3: FROM });
  expect((await kubeadmConfig()).kubernetesVersion).toBe(FROM);
  await kubectl(['create', 'deployment', 'soaked', `--image=${REGISTRY}/web:1`]);

  const run = await order('rollback', '--yes');
  expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
  expect(run.progress).not.toContain('supports no way back');
  expect(await manifestDigests()).toEqual(manifests);
  await expectEverywhere(FROM, etcd.oldest);
  await kubectl(['delete', 'deployment/soaked']);
  const { acknowledged, lost } = await stopWriter();
  expect(lost).toEqual([]);
  console.log(`${acknowledged.length} writes were acknowledged`);
});

test('a soak is committed, and only then does etcd cross its minor', async () => {
  await untilPlannable(OLD_PROBES);
  const stopWriter = await startWriter();
  expect(await apply(TO, '--reversible', OLD_PROBES)).toMatchObject({ state: 'parked' });
  const run = await order('commit', '--yes');
  expect(run).toMatchObject({
    exitCode: 0,
    state: 'succeeded',
    progress: expect.stringContaining("etcd's point of no return"),
  });
  await expectEverywhere(TO, etcd.newerEtcd);
  expect(await served()).toEqual({ minor: '34', emulationMinor: '34' });
  expect(await nodeStates()).toEqual({ cp1: TO, cp2: TO, cp3: TO });
  const { acknowledged, lost } = await stopWriter();
  expect(lost).toEqual([]);
  console.log(`${acknowledged.length} writes were acknowledged`);
  expect(await plan()).toMatchObject({ changes: [], findings: [] });
});
