/** Upgrading a cluster in parts, stopping after a canary, and plans that change nothing. */
import { afterEach, expect, it, vi } from 'vitest';
import { AMIS, FROM, TO, withPool } from '../../local/simulator/shape.ts';
import { stateOf } from '../sweep/trial.ts';
import { pointCommandAt, replank, replankJson } from './command-environment.ts';
import { named, startRig, UPGRADED } from './rig.ts';

const { simulation, begin, upgrade, ask, blockersOf } = await startRig();
pointCommandAt(simulation);
afterEach(() => void vi.restoreAllMocks());

const SMALL = { controlPlanes: 1, workers: 2 };
const IN_PLACE = withPool({ strategy: 'in-place' });

it('the control plane goes first and frees the cluster, and the pool follows without touching it', async () => {
  const { world, before } = await begin(SMALL);
  const first = await replankJson('apply', '--to', TO, '--only', 'control-plane', '--yes');
  expect(first).toMatchObject({ exitCode: 0, state: 'succeeded' });
  expect(first.message.split('\n')).toEqual([
    `The control plane of simulated is at ${TO}.`,
    `The pool workers remains, with 2 nodes at ${FROM}. When you are ready, run \`replank apply simulated --to ${TO} --only pool=workers\`.`,
  ]);
  expect(first.findings).toContainEqual(expect.objectContaining({ code: 'left-for-later' }));
  expect(stateOf(world)).toMatchObject({
    broken: [],
    controlPlane: { cp1: UPGRADED },
    nodes: { cp1: TO, w1: FROM, w2: FROM },
    groups: before.groups,
    objects: { 'kube-proxy': expect.stringContaining(TO) },
  });

  const startedAt = named(world, 'cp1').pods.get('kube-apiserver')?.placedAt;
  expect(await replankJson('apply', '--to', TO, '--only', 'pool=workers', '--yes')).toMatchObject({
    exitCode: 0,
    message: `The pool workers of simulated is at ${TO}.`,
  });
  expect(stateOf(world)).toMatchObject({
    broken: [],
    nodes: { cp1: TO, w3: TO, w4: TO },
    groups: [{}, { ami: AMIS[TO] }],
  });
  expect(named(world, 'cp1').pods.get('kube-apiserver')?.placedAt).toBe(startedAt);
  expect((await ask({ to: TO })).run.reason).toBe('up-to-date');
});

it('a pool that the request does not name is neither tainted nor changed', async () => {
  const pool = (name: string) => ({ strategy: 'in-place' as const, nodeLabels: { pool: name } });
  const settings = { pools: { web: pool('web'), kafka: pool('kafka') } };
  const trial = await begin({ ...SMALL, from: TO, workersAt: FROM, settings }, { only: 'pool=web' });
  const [web, kafka] = [named(trial.world, 'w1'), named(trial.world, 'w2')];
  Object.assign(web.node?.labels ?? {}, { pool: 'web' });
  Object.assign(kafka.node?.labels ?? {}, { pool: 'kafka' });
  await trial.start();
  expect(await trial.end()).toMatchObject({
    message: expect.stringContaining('--only pool=kafka'),
    after: { broken: [], nodes: { w1: TO, w2: FROM } },
  });
  expect(kafka.node?.resourceVersion).toBe(1);
});

it.each([
  [
    'a pool ahead of the control plane',
    SMALL,
    { only: 'pool=workers' },
    /^version-skew:simulated: The control plane is at v1.33.4/,
  ],
  [
    'a control plane four minors ahead of a pool',
    { ...SMALL, workersAt: 'v1.31.4' },
    { to: 'v1.35.0', only: 'control-plane' },
    /^version-skew:w1: .*more than three minors behind/,
  ],
  ['a pool that does not exist', { ...SMALL, from: TO }, { only: 'pool=worker' }, /^pool-unknown:worker/],
] as const)('the plan blocks %s', async (_, shape, request, blocker) => {
  expect(await blockersOf(shape, request)).toEqual([expect.stringMatching(blocker)]);
});

it('a run stops after the next canary when asked to, and a resume can ask again or be planned first', async () => {
  const trial = await upgrade(
    { controlPlanes: 3, workers: 2, settings: { ...IN_PLACE, gates: { soakSeconds: 30 } } },
    { stopAfter: 'canary' },
  );
  const upgraded = () => Object.values(stateOf(trial.world).controlPlane).filter((each) => each.includes(TO)).length;
  expect([trial.run.reason, upgraded()]).toEqual(['stopped-after-canary', 1]);

  const swapsIn = ({ changes }) =>
    new Set(changes.flatMap(({ method, subject }) => (method === 'swap' ? subject : []))).size;
  const [dryRun, plan] = [await replankJson('resume', '--dry-run'), await replankJson('plan', '--to', TO)];
  expect([dryRun.exitCode, swapsIn(dryRun), dryRun.planId]).toEqual([0, 2, undefined]);
  expect([plan.exitCode, swapsIn(plan)]).toEqual([0, 2]);
  expect(plan.findings).toContainEqual(expect.objectContaining({ code: 'cluster-held', severity: 'warning' }));
  expect(await trial.current()).toEqual(trial.run);

  expect(await replankJson('resume', '--stop-after', 'canary')).toMatchObject({
    exitCode: 3,
    reason: 'stopped-after-canary',
  });
  expect(upgraded()).toBe(2);
  expect(await replankJson('resume')).toMatchObject({ exitCode: 0 });
  expect(stateOf(trial.world)).toMatchObject({ broken: [], nodes: { w1: TO, w2: TO } });
});

it("the control plane's first kubelet is a canary too, for a run that is to stop after one", async () => {
  const { world } = await upgrade({ controlPlanes: 1, workers: 1 }, { stopAfter: 'canary' });
  expect(stateOf(world)).toMatchObject({ controlPlane: { cp1: UPGRADED }, nodes: { cp1: FROM, w1: FROM } });
  expect(await replankJson('resume', '--stop-after', 'canary')).toMatchObject({ reason: 'stopped-after-canary' });
  expect(stateOf(world).nodes).toEqual({ cp1: TO, w1: FROM });
});

it("a pool's rollout stops with only its canary done, however many nodes it may take at once", async () => {
  const shape = {
    controlPlanes: 1,
    workers: 3,
    from: TO,
    workersAt: FROM,
    settings: withPool({ maxSurge: 3 }),
  } as const;
  const { run, after } = await upgrade(shape, { only: 'pool=workers', stopAfter: 'canary' });
  expect([run.reason, after.broken, after.nodes]).toEqual([
    'stopped-after-canary',
    [],
    { cp1: TO, w2: FROM, w3: FROM, w4: TO },
  ]);
});

it('a clean plan of five nodes fits on one screen, and is not stored as up-to-date', async () => {
  await begin({ controlPlanes: 3, workers: 2 });
  const { stdout } = await replank('plan', '--to', TO);
  const rows = stdout
    .trimEnd()
    .split('\n')
    .flatMap((line) => line.match(/.{1,120}/g) ?? line);
  expect(rows.length, stdout).toBeLessThanOrEqual(36);
  expect((await ask({ to: TO, planOnly: true })).run.reason).toBe('changes-found');
});

it('a plan without a version shows health, drift and every expiry, and cannot be applied', async () => {
  const { world } = await begin({ ...SMALL, from: 'v1.31.4' });
  named(world, 'w1').kubeletConfiguration += 'maxPods: 30\n';
  named(world, 'cp1').certificatesIssuedAt.etcd -= 355 * 86_400_000;
  const before = stateOf(world);
  const plan = await replankJson('plan');
  expect(plan).toMatchObject({ exitCode: 0, to: 'v1.31.4', changes: [], order: [] });
  expect(plan.planId).toBeUndefined();
  expect(plan.findings.map(({ id }) => id)).toEqual(
    expect.arrayContaining(['kubelet-config-drift:maxPods', 'certificate-expiring:cp1']),
  );
  expect(plan.certificates.map(({ file }) => file.split('/').at(-1))).toEqual([
    'etcd.crt',
    'kube-apiserver.crt',
    'kube-controller-manager.crt',
    'kube-scheduler.crt',
    'ca.crt',
  ]);
  expect((await replank('plan')).stdout).toMatch(/CERTIFICATE +NODES +EXPIRES\n.*etcd\.crt +cp1 +\d{4}-/);
  const { run } = await ask({ planOnly: true });
  expect(await replank('apply', '--plan', run.id, '--yes')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('only describes'),
  });
  expect(stateOf(world)).toEqual(before);

  named(world, 'cp1').kubeletRuns = false;
  expect(await replankJson('plan')).toMatchObject({ exitCode: 3 });
});
