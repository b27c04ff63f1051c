import { describe, expect, it } from 'vitest';
import { renderManifests } from '../../local/simulator/kubeadm.ts';
import { FROM, GROUPS, TO } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import type { Trial } from '../sweep/trial.ts';
import { expectUpgraded, shapeOf, startRig } from './rig.ts';

const { upgrade, upgradeWith, begin, blockersOf, connection, agent, saboteur } = await startRig();

function expectRolledBack({ state, message, before, after }: Awaited<ReturnType<Trial['end']>>) {
  expect({ state, after }, message).toEqual({ state: 'rolled-back', after: before });
  expect(message).toContain('kube-apiserver: this image exits at start');
}

describe('external etcd', () => {
  const external = (externalEtcd = {}) => ({
    controlPlanes: 1,
    workers: 1,
    externalEtcd: { version: '3.5.24', ...externalEtcd },
  });

  it('is snapshotted, and otherwise left alone', async () => {
    const { state, after, world } = await upgrade(external());
    expect([state, after.broken, after.controlPlane]).toEqual(['succeeded', [], { cp1: [TO, TO, TO] }]);
    expect(world.controlPlane[0]?.snapshots.size).toBe(1);
  });

  it('blocks a run if it is too old for the target', async () => {
    expect(await blockersOf(external({ version: '3.5.9' }))).toEqual([
      expect.stringMatching(/^external-etcd-too-old:v1\.34\.3: .*Current version: 3\.5\.9$/),
    ]);
  });

  it('needs an override if it gives no snapshot, and is left alone on the way back too', async () => {
    const shape = { ...external({ noGateway: true }), broken: [`cp1/kube-apiserver:${TO}`] };
    expect(await blockersOf(shape)).toEqual([expect.stringContaining('external-etcd-no-snapshot:simulated')]);
    expectRolledBack(await upgrade(shape, { override: ['external-etcd-no-snapshot:simulated'] }));
  });
});

describe('etcd in plain HTTP', () => {
  it('ends in TLS on three members, under one authority, with a warning', async () => {
    const trial = await upgrade(shapeOf('plain-etcd'));
    expectUpgraded(trial);
    expect(new Set(trial.world.controlPlane.map(({ etcdCertificatesBy }) => etcdCertificatesBy)).size).toBe(1);
    expect((await connection.runs.recordsOf(trial.runId).plan())?.findings).toContainEqual(
      expect.objectContaining({ code: 'etcd-moves-to-tls', severity: 'warning' }),
    );
  });

  it('finishes a hop to TLS that was paused late, and takes back only the next', async () => {
    const shape = shapeOf('plain-etcd-single', { workers: 0, unpinned: true, broken: ['cp1/etcd:3.5.32-0'] });
    const trial = await upgradeWith(shape, /rejoin-balancer/, ({ order }) => order('pause'));
    await trial.order('resume');
    const { state, message, after } = await trial.end();
    expect([state, after.broken, after.controlPlane.cp1], message).toEqual(['parked', [], ['3.5.21-0', TO, TO, TO]]);
    expect(message).toContain(`The cluster stays at ${TO} on the control plane, with etcd in TLS.`);
  });

  it('goes back with the only API server', async () =>
    expectRolledBack(await upgrade(shapeOf('plain-etcd-single-rollback'))));
});

describe('a self-hosted control plane', () => {
  it('is upgraded on three nodes', async () => expectUpgraded(await upgrade(shapeOf('self-hosted'))));

  it('recovers on one node from an API server that exits, and says what that said', async () =>
    expectRolledBack(await upgrade(shapeOf('self-hosted-single-rollback'))));

  it('is rolled back from a soak with no API server left', async () => {
    const trial = await upgrade(shapeOf('self-hosted-single'), { reversible: true });
    trial.world.cloud.group(GROUPS.controlPlane).healthCheckType = 'EC2';
    for (const node of trial.world.controlPlane)
      Object.assign(node.daemonSetPods.get('kube-apiserver') ?? {}, { exits: 'a panic' });
    expect([trial.run.soak, trial.world.isServing]).toEqual(['on', false]);
    await trial.order('rollback');
    const { state, message, after } = await trial.end();
    expect({ state, after }, message).toEqual({ state: 'rolled-back', after: trial.before });
  });

  it('loses its stand-ins when a run that halted with them is aborted', async () => {
    const trial = await begin(shapeOf('self-hosted-single-rollback'));
    let patches = 0;
    agent.meddle = (faithful) => async (instanceId, command) =>
      command.source?.step === 'patch_daemon_set' && ++patches > 1
        ? { exitCode: 1, stdout: '', stderr: 'a webhook refuses it' }
        : faithful(instanceId, command);
    await trial.start();
    expect(await trial.end()).toMatchObject({
      state: 'halted',
      after: { broken: ['cp1 still has a stand-in for kube-apiserver'] },
    });
    agent.meddle = undefined;
    await trial.order('abort');
    const { state, message, after } = await trial.end();
    expect([state, after.broken, after.controlPlane.cp1], message).toEqual([
      'aborted',
      [],
      ['3.5.30-0', FROM, FROM, FROM],
    ]);
  });

  it('blocks a run if it is partly static', async () => {
    const makeSchedulerStatic = ({ daemonSets, controlPlane }: World) => {
      daemonSets.delete('kube-scheduler');
      for (const node of controlPlane)
        node.place('kube-scheduler', renderManifests({ ...node, version: FROM })['kube-scheduler'], 0);
    };
    expect(await blockersOf(shapeOf('self-hosted-single'), {}, makeSchedulerStatic)).toEqual([
      expect.stringMatching(
        /^control-plane-mixed:simulated: .* there is \/etc\/kubernetes\/manifests\/kube-scheduler\.yaml on cp1\.$/,
      ),
    ]);
  });
});

describe('the DaemonSets that pull images are gone', () => {
  it("after a run that needed the kubelets' credentials, and gave kube-proxy to a worker", async () => {
    const { state, after, world } = await upgrade(shapeOf('private-registry'));
    expect([state, after.broken, after.nodes]).toEqual(['succeeded', [], { cp1: TO, w1: TO }]);
    expect(world.machines.every((node) => node.has(after.objects['kube-proxy']))).toBe(true);
  });

  it('after an image that nobody can pull, which is named', async () => {
    const { state, message, before, after } = await upgrade(shapeOf('missing-image'));
    expect([state, after]).toEqual(['blocked', before]);
    expect(message).toContain(`The kubelet on cp1 could not pull registry.example/kube-scheduler:${TO}: not found`);
  });

  it.each([
    ['an abort', (trial: Trial) => trial.order('abort'), 'aborted'],
    ['a lost execution', (trial: Trial) => trial.stop(), 'parked'],
  ])('after %s', async (_, action, ending) => {
    const { state, before, after } = await upgradeWith(shapeOf('missing-image'), /SendCommand start-pullers/, action);
    expect([state, after]).toEqual([ending, before]);
  });
});

it.each([
  ['plain-etcd', 'upgrade-etcd cp1: SendCommand swap', 3],
  ['external-etcd', 'stop-api-server cp1: SendCommand withhold', 3],
  ['external-etcd', 'stop-api-server cp1: SendCommand withhold', 1],
] as const)(
  '%s is not held at its gate by its own unrecorded %s, with %i nodes',
  async (name, point, controlPlanes) => {
    const cutOff = new Set<string>();
    saboteur.choose = (step, effect) => {
      if (!`${step}: ${effect}`.endsWith(point) || cutOff.has(step)) return undefined;
      cutOff.add(step);
      return 'killed after';
    };
    const { state, message, after } = await upgrade(shapeOf(name, { controlPlanes, workers: 0 }));
    expect([state, after.broken, cutOff.size > 0], message).toEqual(['succeeded', [], true]);
  },
);
