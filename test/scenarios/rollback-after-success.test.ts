import { afterEach, expect, it, vi } from 'vitest';
import { ETCD_TO, FIRST_PATCH, GROUPS, SIMULATED, TO, withPool } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { stateOf } from '../sweep/trial.ts';
import { pointCommandAt, replank, replankJson } from './command-environment.ts';
import { named, startRig } from './rig.ts';
import { addPod } from './workloads.ts';

const { simulation, connection, saboteur, begin, upgrade, ask } = await startRig();
pointCommandAt(simulation);
afterEach(() => void vi.restoreAllMocks());

const ONLY_POOL = { only: 'pool=workers' };
const PATCH = {
  controlPlanes: 1,
  workers: 2,
  from: FIRST_PATCH,
  etcd: ETCD_TO,
  settings: withPool({ strategy: 'in-place' }),
} as const;

it('a patch goes back whole after later runs that changed nothing to take back, and only once', async () => {
  const trial = await upgrade({ ...PATCH, controlPlanes: 3 });
  expect((await ask({ to: TO })).run.reason).toBe('up-to-date');
  expect((await ask({ kind: 'renew-certificates' })).run.reason).toBe('renewed');
  await ask({ kind: 'backup' });
  const { stderr } = await replank('rollback');
  expect(stderr).toMatch(
    /kubelet +cp1, cp2, cp3, w1, w2 +v1.34.3 +v1.34.0\nkube-proxy.* +v1.34.3 +v1.34.0\napiserver.* cp1, cp2, cp3 +v1.34.3 +v1.34.0/,
  );
  expect(await replankJson('rollback', '--yes')).toMatchObject({
    exitCode: 4,
    runId: trial.runId,
    state: 'rolled-back',
  });
  expect(stateOf(trial.world)).toEqual(trial.before);
});

it('the parts of an upgrade go back last first', async () => {
  const { world, before } = await begin({ ...PATCH, settings: {} });
  const first = (await ask({ to: TO, only: 'control-plane' })).run;
  const between = stateOf(world);
  await ask({ to: TO, only: 'pool=workers' });
  await connection.send({
    id: 'early',
    'detail-type': 'Rollback Requested',
    detail: { cluster: SIMULATED.name, runId: first.id },
  });
  await expect
    .poll(async () => (await connection.runs.journalOf(SIMULATED.name).findAction('early'))?.refusal, {
      timeout: 60_000,
    })
    .toContain('Only the last run');

  expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 4 });
  const nodes = { w5: FIRST_PATCH, w6: FIRST_PATCH };
  expect(stateOf(world)).toEqual({ ...between, nodes: { cp1: TO, ...nodes } });
  expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 4, runId: first.id });
  expect(stateOf(world)).toEqual({ ...before, nodes: { cp1: FIRST_PATCH, ...nodes } });
});

it('a change of flags goes back', async () => {
  const flags = { to: undefined, configuration: { apiServer: { extraArgs: { 'audit-log-maxage': '30' } } } };
  const trial = await upgrade({ controlPlanes: 1, workers: 0 }, flags);
  expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 4 });
  expect(stateOf(trial.world)).toEqual(trial.before);
  expect(named(trial.world, 'cp1').pods.get('kube-apiserver')?.text).not.toContain('audit-log-maxage');
});

it.each([
  ['a backup is gone', (world: World) => named(world, 'cp1').backups.clear(), 'no longer has the backup'],
  [
    'a pod could not be evicted',
    (world: World) => addPod(world, 'w1', 'Deployment', 'db', {}, { 'karpenter.sh/do-not-disrupt': 'true' }),
    'the drain would hang',
  ],
])('nothing is changed if %s, and the cluster is free', async (_, change, message) => {
  const trial = await upgrade(PATCH);
  change(trial.world);
  expect(await replankJson('rollback', '--yes')).toMatchObject({
    exitCode: 3,
    state: 'succeeded',
    reason: 'rollback-blocked',
    message: expect.stringContaining(message),
  });
  expect(stateOf(trial.world)).toEqual(trial.after);
  expect(
    (await connection.runs.recordsOf(trial.runId).plan())?.findings.some(({ code }) =>
      ['cannot-roll-back', 'pod-not-to-be-disrupted'].includes(code),
    ),
  ).toBe(true);
  expect((await ask({ to: TO })).run.reason).toBe('up-to-date');
});

it('a worker that joined since keeps its kubelet, and is named', async () => {
  const trial = await upgrade(PATCH);
  const group = trial.world.cloud.group(GROUPS.workers);
  Object.assign(group, { max: 3, desired: 3 });
  await trial.wait(120);
  named(trial.world, 'w3').kubelet = TO;
  expect(await replankJson('rollback', '--yes')).toMatchObject({
    exitCode: 4,
    message: expect.stringContaining('keep their kubelet and its configuration: w3.'),
  });
  expect(stateOf(trial.world).nodes).toEqual({ cp1: FIRST_PATCH, w1: FIRST_PATCH, w2: FIRST_PATCH, w3: TO });
});

it('it waits for an approval, and an abort meanwhile leaves it possible', async () => {
  const trial = await upgrade({ ...PATCH, workers: 0 });
  trial.world.shape.settings = { ...PATCH.settings, approval: { required: true } };
  expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 3, reason: 'awaiting-approval' });
  expect(await replankJson('abort')).toMatchObject({ state: 'succeeded' });
  expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 3, reason: 'awaiting-approval' });
  expect(stateOf(trial.world)).toEqual(trial.after);
  const digest = (await connection.runs.recordsOf(trial.runId).plan())?.review?.digest ?? '';
  expect(await replank('approve', '--digest', digest)).toMatchObject({ exitCode: 0 });
  expect(await trial.end()).toMatchObject({ state: 'rolled-back', after: trial.before });
});

it('it waits for a window, unless no API server serves', async () => {
  const trial = await upgrade({ ...PATCH, workers: 0 });
  const today = new Date(simulation.clock.now()).toISOString().slice(0, 10);
  trial.world.shape.settings = {
    ...PATCH.settings,
    maintenance: { timeZone: 'UTC', freezes: [`${today}..2099-01-01`] },
  };
  expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 3, reason: 'window-closed' });
  // Nothing is suspended while the rollback waits, so ELB health checks would have the node terminated.
  trial.world.cloud.group(GROUPS.controlPlane).healthCheckType = 'EC2';
  Object.assign(named(trial.world, 'cp1').pods.get('kube-apiserver') ?? {}, { exits: 'a panic' });
  await trial.wait(600);
  expect(await trial.end()).toMatchObject({ state: 'rolled-back', after: trial.before });
});

it.each([
  [
    'a new worker is protected from scale-in',
    (world: World) => Object.assign(world.cloud.instances.get(named(world, 'w2').id) ?? {}, { isProtected: true }),
    'is protected from scale-in',
  ],
  [
    'the old AMI is gone',
    ({ cloud }: World) =>
      Object.assign(cloud.group(GROUPS.workers).template.versions[0] ?? {}, { imageId: 'ami-0000000000000dead' }),
    'that version or its AMI is gone',
  ],
])('the plan refuses to take a replaced pool back if %s', async (_, change, message) => {
  const { world } = await upgrade({ ...PATCH, workers: 1, from: TO, workersAt: FIRST_PATCH, settings: {} }, ONLY_POOL);
  change(world);
  expect(await replankJson('rollback', '--yes')).toMatchObject({
    reason: 'rollback-blocked',
    message: expect.stringContaining(message),
  });
});

it('a change of where the API servers store objects does not go back', async () => {
  const configuration = { apiServer: { extraArgs: { 'etcd-prefix': '/other' } } };
  await upgrade({ ...PATCH, workers: 0 }, { to: undefined, configuration, override: ['storage-changes:etcd-prefix'] });
  expect(await replankJson('rollback', '--yes')).toMatchObject({
    reason: 'rollback-blocked',
    message: expect.stringContaining('The run changed --etcd-prefix'),
  });
});

it('in an API outage the control plane goes back past a later upgrade of a pool', async () => {
  const { world } = await begin(PATCH);
  world.cloud.group(GROUPS.controlPlane).healthCheckType = 'EC2';
  const first = (await ask({ to: TO, only: 'control-plane' })).run;
  await ask({ to: TO, ...ONLY_POOL });
  expect((await replank('rollback', '--run', first.id, '--yes')).stderr).toContain('Only the last run');
  Object.assign(named(world, 'cp1').pods.get('kube-apiserver') ?? {}, { exits: 'a panic' });
  expect((await replank('rollback', '--yes')).stderr).toContain(`--run ${first.id}`);
  expect(await replankJson('rollback', '--run', first.id, '--yes')).toMatchObject({ exitCode: 4 });
  expect(stateOf(world).controlPlane.cp1).toEqual([ETCD_TO, FIRST_PATCH, FIRST_PATCH, FIRST_PATCH]);
});

it('a later run that was aborted before any change, and a roll, are not in the way', async () => {
  const trial = await upgrade(PATCH);
  saboteur.once(/prepull/, () =>
    connection.send({ id: 'abort', 'detail-type': 'Abort Requested', detail: { cluster: SIMULATED.name } }),
  );
  const flags = { configuration: { apiServer: { extraArgs: { 'audit-log-maxage': '30' } } } };
  const { outcome } = (await ask(flags)).run;
  expect(outcome?.state, outcome?.message).toBe('aborted');
  expect((await ask({ kind: 'roll', ...ONLY_POOL })).run.state).toBe('succeeded');
  expect(await replankJson('rollback', '--run', trial.runId, '--yes')).toMatchObject({ exitCode: 4 });
  expect(stateOf(trial.world)).toEqual(trial.before);
});
