import { describe, expect, it } from 'vitest';
import { SCENARIOS } from '../../local/simulator/scenarios.ts';
import { FROM, TO, withPool } from '../../local/simulator/shape.ts';
import { expectUpgraded, OLD, shapeOf, startRig } from './rig.ts';

const { begin, upgrade, upgradeWith, ask, blockersOf } = await startRig();
const SINGLE = shapeOf('single');

describe('several minors', () => {
  it('are laid out by the plan, and each worker is replaced once', async () => {
    const trial = await begin(shapeOf('several-minors'));
    const { plan } = await ask({ to: TO, planOnly: true });
    expect(plan?.hops).toEqual(['v1.32.3 on the control plane', `${FROM} on the control plane`, TO]);
    await trial.start();
    expectUpgraded(await trial.end());
    expect(trial.world.machines.map(({ kubelet }) => kubelet)).toEqual([TO, 'v1.31.4', TO]);
  });

  it('have the workers replaced on the way where they would fall too far behind', async () => {
    const { state, after, world } = await upgrade(shapeOf('roll-on-the-way'), SCENARIOS['roll-on-the-way'].request);
    expect([state, after.broken, after.nodes]).toEqual(['succeeded', [], { cp1: 'v1.35.0', w3: 'v1.35.0' }]);
    expect(world.machines.slice(1).map(({ kubelet }) => kubelet)).toEqual(['v1.31.4', TO, 'v1.35.0']);
  });

  it('finish a hop whose end was cut off, go back no further than that, and go on from there', async () => {
    const shape = shapeOf('several-minors-rollback', { workers: 0 });
    const trial = await upgradeWith(shape, /verify/, ({ stop }) => stop());
    expect(trial.message).toContain('lost its execution');
    await trial.order('resume');
    const failed = await trial.end();
    expect(failed.message).toMatch(/keeps exiting.*The cluster stays at v1\.33\.4 on the control plane\.$/s);
    expect([failed.state, failed.after.broken, failed.after.controlPlane.cp1]).toEqual(['parked', [], OLD]);

    await trial.order('rollback');
    expect(await trial.end()).toMatchObject({ state: 'parked', after: failed.after });
    trial.world.shape = { ...shape, broken: [] };
    await trial.order('resume');
    expectUpgraded(await trial.end());
  });

  it('are blocked by a minor on the way that has no release', async () => {
    expect(await blockersOf(shapeOf('several-minors', { unoffered: [FROM] }))).toEqual([
      expect.stringMatching(/^hop-unavailable:v1\.33: .* offers no release of that minor\.$/),
    ]);
  });
});

it('takes etcd to the patch that 3.6 requires, parks there when 3.6 fails, and leaves no pin once it is resumed', async () => {
  const trial = await upgrade({ ...SINGLE, unpinned: true, broken: ['cp1/etcd:3.6.5-0'] });
  expect(trial).toMatchObject({
    state: 'parked',
    message: expect.stringMatching(/etcd:3\.6\.5-0 keeps exiting.*The cluster stays at etcd 3\.5\.32-0\.$/s),
  });
  expect(trial.after).toEqual({ ...trial.before, controlPlane: { cp1: ['3.5.32-0', FROM, FROM, FROM] } });

  trial.world.shape.broken = [];
  await trial.order('resume');
  const { state, after } = await trial.end();
  expect([state, after.broken, after.controlPlane]).toEqual(['succeeded', [], { cp1: ['3.6.5-0', TO, TO, TO] }]);
  expect(after.objects.configuration).not.toContain('imageTag');
});

describe('a reversible upgrade', () => {
  async function soaking() {
    const trial = await upgrade(SINGLE, { reversible: true });
    expect(trial.message).toMatch(
      /runs v1\.34\.3 emulating 1\.33.*`replank commit simulated`.*`replank rollback simulated`/,
    );
    expect([trial.state, trial.run.soak]).toEqual(['parked', 'on']);
    // Kubelets, add-ons and kubeadm's configuration are held back.
    expect(trial.after).toEqual({
      ...trial.before,
      controlPlane: { cp1: ['3.5.30-0', ...Array(3).fill(`${TO} as 1.33`)] },
    });
    return trial;
  }

  it('parks again when it is resumed, and is rolled back with every write of its soak', async () => {
    const trial = await soaking();
    await trial.order('resume');
    expect(await trial.end()).toMatchObject({ state: 'parked', message: trial.message, after: trial.after });

    const written = trial.world.acknowledged;
    await trial.order('rollback');
    // It is a way back that Kubernetes supports, so it needs no excuse.
    trial.world.invariants.mayDowngrade = false;
    const { state, after, world } = await trial.end();
    expect([state, after, after.controlPlane.cp1]).toEqual(['rolled-back', trial.before, OLD]);
    expect(world.etcd.writes).toBeGreaterThan(written);
  });

  it('is finished by a commit, which leaves no emulation behind', async () => {
    const trial = await soaking();
    await trial.order('commit');
    const end = await trial.end();
    expectUpgraded(end);
    expect(end.after.objects.configuration).not.toContain('emulated');
  });

  it('cannot be committed when it has parked for another reason', async () => {
    const trial = await begin(SINGLE, { reversible: true });
    await trial.start();
    await trial.order('pause');
    await trial.end();
    expect((await trial.order('commit')).refusal).toContain('is not parked for a soak');
    expect(await trial.end()).toMatchObject({ state: 'parked', after: trial.before });
  });

  const ALPHA = { configuration: { apiServer: { extraArgs: { 'feature-gates': 'SimulatedAlpha=true' } } } };
  it.each([
    ['over two minors', { from: 'v1.32.3' }, {}, /^not-reversible:simulated: v1\.34\.3 is 2 minors ahead/],
    [
      'within a minor',
      { settings: withPool({ strategy: 'in-place' }) },
      { to: 'v1.33.5' },
      /^not-reversible:simulated: v1\.33\.5 is not a newer minor/,
    ],
    [
      'with an alpha gate',
      {},
      ALPHA,
      /^not-reversible:cp1\/kube-apiserver: kube-apiserver on cp1 has SimulatedAlpha switched on/,
    ],
  ] as const)('is blocked %s', async (_, shape, request, blocker) => {
    expect(await blockersOf({ ...SINGLE, ...shape }, { reversible: true, ...request })).toEqual([
      expect.stringMatching(blocker),
    ]);
  });
});
