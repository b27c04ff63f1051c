/** Changes without a new version: certificates, rolls and kubelet settings. */
import { afterEach, describe, expect, it, vi } from 'vitest';
import { SIMULATED_HOOK } from '../../local/simulator/hooks.ts';
import { AMIS, FROM, GROUPS, PATCHED_AMI, TO, withPool } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { stateOf } from '../sweep/trial.ts';
import { pointCommandAt, replank, replankJson } from './command-environment.ts';
import { named, startRig } from './rig.ts';

const { simulation, agent, begin, upgrade, upgradeWith, ask, blockersOf } = await startRig();
pointCommandAt(simulation);
afterEach(() => void vi.restoreAllMocks());

const SMALL = { controlPlanes: 1, workers: 2 };
const IN_PLACE = { ...SMALL, settings: withPool({ strategy: 'in-place' }) };
const ROLL = { to: undefined, kind: 'roll', only: 'pool=workers' } as const;
const RENEW = { to: undefined, kind: 'renew-certificates' } as const;
const setting = (maxPods: number) => ({ to: undefined, configuration: { kubelet: { maxPods } } });

describe('a renewal of certificates', () => {
  const issued = ({ controlPlane }: World) =>
    controlPlane.map((node) => Math.min(...Object.values(node.certificatesIssuedAt)));

  it('renews every node and changes nothing else, and a resume does not repeat a node', async () => {
    const since = simulation.clock.now();
    const trial = await upgradeWith(
      { controlPlanes: 3, workers: 1, from: 'v1.31.4' },
      /swap-manifest/,
      ({ order }) => order('pause'),
      RENEW,
    );
    const [first] = issued(trial.world).filter((at) => at > since);
    expect([trial.state, issued(trial.world).filter((at) => at > since).length]).toEqual(['parked', 1]);
    expect(await replankJson('resume')).toMatchObject({ exitCode: 0, kind: 'renew-certificates', reason: 'renewed' });
    expect(Math.min(...issued(trial.world))).toBe(first);
    expect(stateOf(trial.world)).toEqual(trial.before);
  });

  it('does not succeed while a node still has its old certificate', async () => {
    const trial = await upgradeWith(
      { controlPlanes: 1, workers: 0 },
      /rejoin-balancer/,
      ({ world }) => {
        named(world, 'cp1').certificatesIssuedAt.etcd -= 86_400_000;
      },
      RENEW,
    );
    expect([trial.state, trial.message]).toEqual([
      'parked',
      expect.stringContaining('etcd on cp1 still has an old certificate'),
    ]);
  });

  it('does not wait for a worker that is down', async () => {
    const trial = await begin(SMALL, RENEW);
    trial.world.lose(named(trial.world, 'w1'));
    trial.world.cloud.group(GROUPS.workers).suspended.add('Launch');
    await trial.wait(120);
    await trial.start();
    const { run } = await trial.end();
    expect(run.reason, run.outcome?.message).toBe('renewed');
  });

  it('waits for an approval like any upgrade', async () => {
    const { run, world } = await upgrade({ ...SMALL, settings: { approval: { required: true } } }, RENEW);
    expect([run.reason, Math.max(...issued(world)) < Date.parse(run.createdAt)]).toEqual(['awaiting-approval', true]);
  });
});

describe('a roll', () => {
  it('replaces each node once, across a pause, at the version of the pool and not of the control plane', async () => {
    const trial = await upgradeWith(
      { ...SMALL, from: TO, workersAt: FROM },
      /replace-pool.*RunInstances/,
      ({ order }) => order('pause'),
      ROLL,
    );
    expect([trial.state, trial.after.nodes]).toEqual(['parked', { cp1: TO, w2: FROM, w3: FROM }]);
    await trial.order('resume');
    const { run, after } = await trial.end();
    expect([run.reason, after]).toEqual(['rolled', { ...trial.before, nodes: { cp1: TO, w3: FROM, w4: FROM } }]);
  });

  it('to a patched AMI can be planned, and rolled back the next morning', async () => {
    const { world, before, wait } = await begin(SMALL);
    const words = ['--pool', 'workers', '--ami', PATCHED_AMI];
    expect((await replank('roll', ...words, '--dry-run')).stdout).toMatch(
      /^Ready: a roll of the pool workers of simulated.*kubelet +w1, w2 .* replaced.*w1 \(canary\), then w2/s,
    );
    expect(await replankJson('roll', ...words, '--yes')).toMatchObject({ exitCode: 0 });
    const images = () => world.cloud.instancesIn(world.cloud.group(GROUPS.workers)).map(({ imageId }) => imageId);
    expect(images()).toEqual([PATCHED_AMI, PATCHED_AMI]);
    // Overnight the group replaces a node by itself.
    world.lose(named(world, 'w3'));
    await wait(600);
    named(world, 'w3').node = undefined;
    world.invariants.broken.clear();
    expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 4 });
    expect(images()).toEqual([AMIS[FROM], AMIS[FROM]]);
    expect(stateOf(world)).toEqual({ ...before, nodes: { cp1: FROM, w6: FROM, w7: FROM } });
  });

  it('for no stated reason leaves nothing to roll back to', async () => {
    const trial = await upgrade({ ...SMALL, workers: 1 }, ROLL);
    expect(await replankJson('rollback', '--yes')).toMatchObject({
      exitCode: 3,
      state: 'succeeded',
      message: expect.stringContaining('still launches version 1'),
    });
    expect(stateOf(trial.world)).toEqual(trial.after);
  });

  it('of a pool that is upgraded in place gives its nodes what the ConfigMap has gained', async () => {
    const trial = await begin(IN_PLACE, ROLL);
    trial.world.apiObjects.kubeletConfiguration += 'maxPods: 150\n';
    await trial.start();
    expect(await trial.end()).toMatchObject({
      state: 'succeeded',
      after: { ...trial.before, kubeletSettings: ['150', undefined, '150', '150'] },
    });
  });
});

describe('a kubelet setting', () => {
  it.each([
    ['in place', IN_PLACE, ['cp1', 'w1', 'w2']],
    ['by replacement', SMALL, ['cp1', 'w3', 'w4']],
  ])('is rolled out %s, once, and goes back on request', async (_, shape, names) => {
    const trial = await upgrade(shape, setting(150));
    expect([trial.state, Object.keys(trial.after.nodes), trial.after.kubeletSettings]).toEqual([
      'succeeded',
      names,
      Array(4).fill('150'),
    ]);
    expect((await ask(setting(150))).run.reason).toBe('up-to-date');
    expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 4, runId: trial.runId });
    expect(stateOf(trial.world)).toEqual({ ...trial.before, nodes: expect.anything() });
  });

  it('that fails on the last worker goes back on every node, and in the ConfigMap', async () => {
    const trial = await begin(IN_PLACE, setting(150));
    agent.meddle = (faithful) => async (instanceId, command) => {
      const result = await faithful(instanceId, command);
      const isBroken = instanceId === named(trial.world, 'w2').id && command.source?.step === 'upgrade_kubelet';
      return isBroken ? { exitCode: 1, stdout: '', stderr: 'The kubelet did not start.' } : result;
    };
    await trial.start();
    expect(await trial.end()).toMatchObject({ state: 'rolled-back', after: trial.before });
  });

  it('goes back past an edit of the ConfigMap, which stays', async () => {
    const { world } = await upgrade({ ...IN_PLACE, workers: 0 }, setting(150));
    world.apiObjects.kubeletConfiguration += 'podPidsLimit: 4096\n';
    expect(await replankJson('rollback', '--yes')).toMatchObject({ exitCode: 4 });
    expect(world.apiObjects.kubeletConfiguration).toContain('podPidsLimit: 4096');
    expect(world.apiObjects.kubeletConfiguration).not.toContain('maxPods');
  });

  it('is not taken back because a hook refuses a drain', async () => {
    const hooks = [{ name: 'check', at: 'before-drain', pools: ['workers'], lambda: SIMULATED_HOOK }];
    const shape = { ...IN_PLACE, settings: { ...IN_PLACE.settings, hooks }, answerHook: () => ({ result: 'fail' }) };
    expect(await upgrade(shape, setting(150))).toMatchObject({
      state: 'parked',
      after: { kubeletSettings: ['150', '150', undefined, undefined] },
    });
  });

  it('is not a way to upgrade a pool that was left for later', async () => {
    expect(await blockersOf({ ...IN_PLACE, from: TO, workersAt: FROM }, setting(150))).toEqual([
      expect.stringMatching(/^version-skew:w1: The kubelet on w1, w2 is at v1.33.4/),
    ]);
  });
});
