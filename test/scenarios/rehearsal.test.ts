/** How a run uses its rehearsal. What a rehearsal finds on a real node is tested in the lab. */
import { afterEach, describe, expect, it, vi } from 'vitest';
import { FROM, type Shape, TO } from '../../local/simulator/shape.ts';
import { stateOf } from '../sweep/trial.ts';
import { pointCommandAt, replank, replankJson } from './command-environment.ts';
import { expectUpgraded, named, shapeOf, startRig } from './rig.ts';

const { simulation, connection, agent, begin, upgrade, ask } = await startRig();
pointCommandAt(simulation);
afterEach(() => void vi.restoreAllMocks());

const LONE = { controlPlanes: 1, workers: 0 };
const THREE = { controlPlanes: 3, workers: 0 };
const UNREADABLE: Shape = {
  ...LONE,
  workers: 1,
  oddKeys: { 'deviceclasses/gpu': { '1.33': 'not-served', '1.34': 'failed' } },
};
const ID = 'object-unreadable:deviceclasses';

/** Notes each rehearsal and prepull that a node is sent, in order. A node performs a repeated operation only once. */
function watchCommands() {
  const sent = new Map<string, string>();
  agent.meddle = (faithful) => (instanceId, command) => {
    const { name } = simulation.world().machines.find(({ id }) => id === instanceId) ?? {};
    const { step, parameters } = command.source ?? {};
    if (step === 'rehearse' || step === 'prepull')
      sent.set(`${name} ${parameters?.OPERATION}`, `${step} ${name}${parameters?.WITHDATA ? ' with data' : ''}`);
    return faithful(instanceId, command);
  };
  return () => [...sent.values()];
}

it('a plan tries the data on one follower and the files on every node, and says so in one line', async () => {
  const { world } = await begin(THREE);
  world.etcd.leader = named(world, 'cp1');
  const sent = watchCommands();
  expect((await replank('plan', '--to', TO)).stdout).toMatch(
    /Rehearsed v1.34.3 with etcd 3.5.30-0 on cp2: \d+ objects and 0 pod templates in \d+ s\./,
  );
  expect(sent().sort()).toEqual(['rehearse cp1', 'rehearse cp2 with data', 'rehearse cp3']);
});

it('a run starts its sandbox before the prepull, and only once', async () => {
  const sent = watchCommands();
  expectUpgraded(await upgrade(LONE));
  expect(sent()).toEqual(['rehearse cp1 with data', 'prepull cp1']);
});

it('a run that is blocked starts no sandbox', async () => {
  const sent = watchCommands();
  const { state } = await upgrade({ ...LONE, unpullable: [`kube-scheduler:${TO}`] });
  expect([state, sent()]).toEqual(['blocked', []]);
});

it('what it finds blocks a plan and a run, unless that is overridden', async () => {
  const trial = await begin(UNREADABLE, { override: [ID] });
  const plan = await replankJson('plan', '--to', TO);
  expect(plan).toMatchObject({ exitCode: 3, rehearsal: { ran: true }, findings: [{ id: ID }, {}] });
  expect(plan.planId).toBeUndefined();
  expect(await replankJson('apply', '--to', TO, '--yes')).toMatchObject({
    state: 'blocked',
    message: expect.stringContaining('/registry/deviceclasses/gpu'),
    findings: [{ id: ID }, {}],
  });
  expect(stateOf(trial.world)).toEqual(trial.before);

  await trial.start();
  expectUpgraded(await trial.end());
  const { findings = [] } = (await connection.runs.recordsOf(trial.runId).plan()) ?? {};
  expect(findings.map(({ id }) => id)).toEqual(['api-downtime:simulated', ID]);
  expect(await connection.runs.journalOf('simulated').overridesOf(trial.runId)).toMatchObject([{ finding: ID }]);
});

it('nobody is asked to approve a plan that its rehearsal blocks', async () => {
  const { run } = await upgrade({ ...UNREADABLE, settings: { approval: { required: true } } });
  expect([run.state, run.reason, run.awaiting]).toEqual(['blocked', 'plan-blocked', undefined]);
});

it('a renewal of certificates does not restart a component that would not start again', async () => {
  const shape = { ...THREE, brokenFiles: ['cp3/kube-apiserver'] };
  expect(await upgrade(shape, { to: undefined, kind: 'renew-certificates' })).toMatchObject({
    state: 'blocked',
    message: expect.stringContaining('cp3 has this fault already'),
  });
});

it('where etcd has to be patched first, the data is still tried with the new API server before anything changes', async () => {
  const { state, message, before, after } = await upgrade(shapeOf('etcd-patch-hop', UNREADABLE));
  expect([state, message, after]).toEqual(['blocked', expect.stringContaining('deviceclasses/gpu'), before]);
});

it.each([
  ['it is switched off', { settings: { rehearse: false } }, 'rehearse: false'],
  ['the runtime is CRI-O', { runtime: 'cri-o' }, "containerd's ctr"],
  ['only a kubelet can pull', { privateRegistry: true }, 'could not be pulled'],
] as const)('a plan is not blocked, and says what it did not check, if %s', async (_, shape, reason) => {
  await begin({ ...UNREADABLE, ...shape });
  const { run, plan } = await ask({ to: TO, planOnly: true });
  expect([run.state, plan?.rehearsal]).toMatchObject([
    'planned',
    { ran: false, reason: expect.stringContaining(reason) },
  ]);
  expect(plan?.unchecked).toContainEqual(expect.stringContaining(reason));
});

it('a run rehearses with the images that the kubelets have pulled for it', async () => {
  expect(await upgrade({ ...UNREADABLE, privateRegistry: true })).toMatchObject({
    state: 'blocked',
    message: expect.stringContaining('deviceclasses/gpu'),
  });
});

describe('a minor goes back after success', () => {
  it('once the old version serves every object, and the message says that Kubernetes does not support it', async () => {
    const trial = await upgrade({ controlPlanes: 3, workers: 1 });
    trial.world.shape.oddKeys = { 'deviceclasses/gpu': { '1.33': 'not-served' } };
    expect(await replankJson('rollback', '--yes')).toMatchObject({
      exitCode: 3,
      state: 'succeeded',
      message: expect.stringContaining(`${FROM} does not serve deviceclasses, so /registry/deviceclasses/gpu`),
    });
    expect(stateOf(trial.world)).toEqual(trial.after);
    trial.world.shape.oddKeys = {};
    trial.world.invariants.mayDowngrade = true;
    expect(await replankJson('rollback', '--yes')).toMatchObject({
      exitCode: 4,
      message: expect.stringContaining('Kubernetes supports no way back'),
    });
    expect((await connection.runs.recordsOf(trial.runId).plan())?.findings).toMatchObject([
      { code: 'downgrade-unsupported' },
    ]);
    expect(stateOf(trial.world)).toEqual({ ...trial.before, nodes: { cp1: FROM, cp2: FROM, cp3: FROM, w3: FROM } });
  });

  it('unless a kubelet that cannot go back would then be newer than the API servers', async () => {
    const { world } = await upgrade({ ...LONE, workers: 1 });
    Object.assign(named(world, 'w2').node?.labels ?? {}, { 'karpenter.sh/nodepool': 'spot' });
    expect(await replankJson('rollback', '--yes')).toMatchObject({
      exitCode: 3,
      message: expect.stringContaining(`The kubelet on w2 has a newer minor than ${FROM}`),
    });
  });

  it('with etcd at its new minor, and is rehearsed that way', async () => {
    const trial = await upgrade(shapeOf('etcd-patch-hop', LONE));
    trial.world.invariants.mayDowngrade = true;
    expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 4 });
    expect(stateOf(trial.world).controlPlane).toEqual({ cp1: ['3.6.5-0', FROM, FROM, FROM] });
    expect((await connection.runs.recordsOf(trial.runId).plan())?.rehearsal).toMatchObject({
      version: FROM,
      etcdVersion: '3.6.5-0',
    });
  });

  it('without a rehearsal only if that is overridden', async () => {
    const trial = await upgrade({ ...LONE, settings: { rehearse: false } });
    expect(await replankJson('rollback', '--yes')).toMatchObject({
      exitCode: 3,
      message: expect.stringContaining('It is not known whether'),
    });
    trial.world.invariants.mayDowngrade = true;
    expect(await replankJson('rollback', '--yes', '--override', 'rollback-not-rehearsed:simulated')).toMatchObject({
      exitCode: 4,
    });
  });
});
