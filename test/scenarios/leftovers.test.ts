/** What one run leaves for the next: snapshots, an etcd tag, an AMI, and the kubelets' configuration. */
import { describe, expect, it } from 'vitest';
import { STALE_SECONDS } from '../../lambdas/clients/ec2/groups.ts';
import { AMIS, FROM, GROUPS, TO, withPool } from '../../local/simulator/shape.ts';
import { commandLine } from '../unit/cli/command-line.ts';
import { pointCommandAt } from './command-environment.ts';
import { named, shapeOf, startRig } from './rig.ts';

const { begin, upgrade, upgradeWith, ask, simulation } = await startRig();
const SINGLE = shapeOf('single', { seconds: { boot: 2, join: 3, shutdown: 2 } });

pointCommandAt(simulation);
const json = async (verb: string, ...words: string[]) => {
  const { stdout, stderr } = await commandLine(verb, 'simulated', ...words, '-ojson');
  return stdout ? JSON.parse(stdout) : expect.fail(stderr);
};

describe('after a pause and a resume', () => {
  const version = () => /kubernetesVersion: (\S+)/.exec(simulation.world().objects.configuration)?.[1];
  let ids: string[];

  it('status lists both snapshots, also after an apply with nothing to do', async () => {
    const trial = await upgradeWith(SINGLE, /forward drain cp1/, ({ order }) => order('pause'));
    await trial.order('resume');
    expect((await trial.end()).state).toBe('succeeded');
    expect((await ask({ to: TO })).run.state).toBe('succeeded');
    ids = (await json('status')).snapshots.map(({ id }: { id: string }) => id);
    expect(ids).toEqual([trial.runId, `${trial.runId}-2`]);
  });

  it('restore goes to before the first change by default, and to the other snapshot on request', async () => {
    simulation.world().invariants.mayDowngrade = true;
    expect([(await json('restore', '--yes')).state, version()]).toEqual(['restored', FROM]);
    expect([(await json('restore', '--yes', '--snapshot', ids[1] ?? '')).state, version()]).toEqual(['restored', TO]);
  });
});

describe('processes that were resumed a moment ago, and still show as suspended,', () => {
  const suspended = () => Object.values(GROUPS).flatMap((name) => [...simulation.world().cloud.group(name).suspended]);

  it("are not taken for an operator's by a rollback that follows at once", async () => {
    const { state } = await upgradeWith(SINGLE, /forward upgrade-addon/, ({ world, order }) => {
      named(world, 'cp1').hasFullDisk = true;
      return order('rollback');
    });
    expect([state, suspended()]).toEqual(['rolled-back', []]);
  });

  it('nor by the next run', async () => {
    const { world } = await begin(SINGLE);
    world.cloud.delays.autoScaling = STALE_SECONDS;
    for (const days of ['30', '60']) {
      const { run } = await ask({ configuration: { apiServer: { extraArgs: { 'audit-log-maxage': days } } } });
      expect([run.state, suspended()]).toEqual(['succeeded', []]);
    }
  });
});

describe('an etcd image tag', () => {
  const NEXT = { to: 'v1.35.0', planOnly: true } as const;
  const etcdIn = ({ plan }: Awaited<ReturnType<typeof ask>>) =>
    plan?.versions.find(({ component }) => component === 'etcd');

  it('that was named for one version does not outlive it', async () => {
    const shape = { ...SINGLE, workers: 0, unpinned: true, settings: { etcdImageTags: { [TO]: '3.5.32-0' } } };
    const { state, world } = await upgrade(shape);
    // Even if the settings no longer name it.
    world.shape = { ...shape, settings: {} };
    expect([state, etcdIn(await ask(NEXT))]).toMatchObject(['succeeded', { current: '3.5.32-0', target: '3.6.6-0' }]);
  });

  it("that is somebody's own stays, and the plan says so", async () => {
    await begin({ ...SINGLE, from: TO, etcd: '3.5.21-0', settings: { etcdImageTags: {} } });
    const asked = await ask(NEXT);
    expect(etcdIn(asked)).toMatchObject({ current: '3.5.21-0', target: '3.5.21-0' });
    expect(asked.plan?.findings.map(({ id }) => id)).toContain('etcd-pinned:3.5.21-0');
  });
});

describe('at the present version', () => {
  const PRESENT = { ...SINGLE, from: TO, settings: { etcdImageTags: {} } } as const;

  it('another AMI in the settings does not go onto the group, and the plan says how to roll it', async () => {
    const settings = { ...PRESENT.settings, ...withPool({ amis: { [TO]: AMIS[FROM] } }) };
    const { world, before } = await begin({ ...PRESENT, settings });
    const { run, plan } = await ask({ to: TO });
    const group = world.cloud.group(GROUPS.workers);
    expect([run.state, world.cloud.imageOf(group, group.templateVersion).imageId]).toEqual([
      'succeeded',
      before.groups[1]?.ami,
    ]);
    expect(plan?.findings.map(({ id }) => id)).toEqual(['ami-not-applied:workers']);
  });

  it('a kubelet whose configuration is not that of the ConfigMap is reported', async () => {
    const { world } = await begin(PRESENT);
    named(world, 'w1').kubeletConfiguration += 'maxPods: 30\n';
    const { plan } = await ask({ to: TO, planOnly: true });
    expect(plan?.findings).toMatchObject([
      { id: 'kubelet-config-drift:maxPods', message: expect.stringContaining('w1') },
    ]);
  });
});
