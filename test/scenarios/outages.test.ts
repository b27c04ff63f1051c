import { describe, expect, it } from 'vitest';
import { readRunDetails } from '../../cli/run/details.ts';
import { NLB } from '../../local/simulator/balancer.ts';
import { AMIS, ETCD_TO, FROM, GROUPS, type Shape, TO, withPool } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { stateOf, type Trial } from '../sweep/trial.ts';
import { diesForGood } from '../sweep/world/changes.ts';
import { expectUpgraded, named, OLD, shapeOf, startRig, UPGRADED } from './rig.ts';

const { begin, upgrade, upgradeWith, blockersOf, connection, saboteur, simulation } = await startRig();
const QUICK = { seconds: { boot: 2, join: 3, shutdown: 2 } };
const SINGLE = shapeOf('single', QUICK);
const terminatedIn = ({ controlPlane }: World) => controlPlane.flatMap(({ name, running }) => (running ? [] : name));
const suspendedIn = ({ cloud }: World) => [...cloud.group(GROUPS.controlPlane).suspended];
const killApiServers = ({ world }: Trial) => diesForGood(world, world.controlPlane, 'kube-apiserver');

/** A worker that has been replaced twice has another name, and an outage breaks the simulator's own invariants. */
function expectAsBefore({ state, message, before, after, world }: Awaited<ReturnType<Trial['end']>>) {
  const comparable = ({ nodes, broken: _, ...rest }: typeof before) => ({ ...rest, nodes: Object.values(nodes) });
  expect({ state, ...comparable(after) }, message).toEqual({ state: 'rolled-back', ...comparable(before) });
  expect(terminatedIn(world)).toEqual([]);
}

it('of three API servers that have all served the new minor, only the one that then dies goes back', async () => {
  const { state, message, after } = await upgradeWith(
    { ...SINGLE, controlPlanes: 3 },
    /forward rejoin-balancer cp1/,
    ({ world }) => diesForGood(world, [named(world, 'cp1')], 'kube-apiserver'),
  );
  expect({ state, ...after }, message).toMatchObject({
    state: 'parked',
    broken: [],
    controlPlane: { cp1: [ETCD_TO, FROM, FROM, FROM], cp2: UPGRADED, cp3: UPGRADED },
  });
});

it('the only API server may keep exiting for a while under a new kubelet, as it does until etcd is back', async () => {
  const trial = await begin(SINGLE);
  const node = named(trial.world, 'cp1');
  const restart = node.restartKubelet.bind(node);
  let hasExited = false;
  node.restartKubelet = (version) => {
    restart(version);
    const program = node.programOf('kube-apiserver');
    if (version !== TO || !program) return;
    hasExited = true;
    program.exits = 'Error creating leases';
    void simulation.clock.after(100).then(() => Object.assign(program, { exits: undefined }));
  };
  await trial.start();
  expectUpgraded(await trial.end());
  expect(hasExited).toBe(true);
});

describe('when no API server serves', () => {
  it.each([
    [3, /forward wait-for-mirrors/],
    [1, /forward upgrade-addon/],
    [1, /forward replace-pool: SendCommand reset/],
    [1, /forward verify/],
  ])('%i control-plane nodes go back from %s, and then all that had changed since', async (controlPlanes, point) => {
    expectAsBefore(await upgradeWith({ ...SINGLE, controlPlanes }, point, killApiServers));
  });

  it.each([
    [1, 30],
    [3, 60],
  ])('%i nodes go back whose new API servers last %i s', async (controlPlanes, seconds) => {
    const trial = await begin({ controlPlanes, workers: 1 });
    diesForGood(trial.world, trial.world.controlPlane, 'kube-apiserver', seconds);
    await trial.start();
    expectAsBefore(await trial.end());
  });

  it.each([/forward refresh-kubelet/, /forward rejoin-balancer/])(
    "the only API server, which dies after its proof at %s, does not wait for that step's timeout",
    async (point) => {
      const end = await upgradeWith(SINGLE, point, ({ world }) => {
        const program = named(world, 'cp1').programOf('kube-apiserver') ?? expect.unreachable();
        Object.assign(program, { wasHealthy: true, exits: 'panic' });
      });
      expectAsBefore(end);
      expect(end.message).toContain('No API server is healthy, according to cp1');
    },
  );

  it('the API comes back before an abort ends the run', async () => {
    const { after, world } = await upgradeWith(SINGLE, /forward wait-for-mirrors/, (trial) => {
      killApiServers(trial);
      return trial.order('abort');
    });
    expect([after.controlPlane, terminatedIn(world), suspendedIn(world)]).toEqual([{ cp1: OLD }, [], []]);
  });

  it('a run that has been parked for a while goes back too', async () => {
    const trial = await upgradeWith(SINGLE, /forward commit/, ({ order }) => order('pause'));
    expect(trial.state).toBe('parked');
    trial.world.cloud.group(GROUPS.controlPlane).healthCheckType = 'EC2';
    killApiServers(trial);
    await trial.wait(360);
    expectAsBefore(await trial.end());
  });

  it('an add-on that was changed just before goes back too, where the run parked at it', async () => {
    const trial = await upgradeWith(
      { ...SINGLE, settings: { onFailure: 'park' } },
      /upgrade-addon.*checkpoint/,
      killApiServers,
    );
    expect([trial.state, trial.after.objects['kube-proxy']]).toEqual(['parked', expect.stringContaining(TO)]);
    await trial.order('rollback');
    expectAsBefore(await trial.end());
  });

  it("the API comes back although somebody has moved the scheduler's manifest away, and that stays away", async () => {
    const { state, message, after } = await upgradeWith(SINGLE, /forward upgrade-addon/, (trial) => {
      named(trial.world, 'cp1').pods.delete('kube-scheduler');
      killApiServers(trial);
    });
    expect(after.controlPlane.cp1, `${state}: ${message}`).toEqual([...OLD.slice(0, 3), 'down']);
    expect(message).toMatch(/kube-scheduler on i-\d+ was left alone/);
  });

  it('the old version comes back although somebody has tried another image of the new one', async () => {
    const end = await upgradeWith(SINGLE, /forward upgrade-addon/, ({ world }) => {
      const pod = named(world, 'cp1').pods.get('kube-apiserver') ?? expect.unreachable();
      const [text, image] = [pod.text, pod.image].map((each) => each.replace(TO, 'v1.34.4'));
      Object.assign(pod, { text, image, exits: 'panic' });
    });
    expectAsBefore(end);
  });

  it('a second rollback finishes what an outage left undone after the control plane', async () => {
    const trial = await upgradeWith(
      { ...SINGLE, settings: { timeouts: { drainSeconds: 30 } } },
      /forward verify/,
      (each) => {
        Object.assign(each.world.workload, { minAvailable: 99 });
        killApiServers(each);
      },
    );
    expect([trial.state, trial.after.controlPlane, trial.after.nodes.cp1]).toEqual(['halted', { cp1: OLD }, TO]);
    Object.assign(trial.world.workload, { minAvailable: 1 });
    await trial.order('rollback');
    expectAsBefore(await trial.end());
  });

  it('the way back needs no free disk space', async () => {
    const end = await upgradeWith(SINGLE, /forward upgrade-etcd/, ({ world }) => {
      named(world, 'cp1').hasFullDisk = true;
    });
    expect(end.message).toContain('No space left on device');
    expectAsBefore(end);
  });
});

describe('Auto Scaling', () => {
  const PARKS: Shape = { ...SINGLE, settings: { onFailure: 'park' } };

  it.each(['abort', 'unlock'] as const)(
    'stays suspended through an %s while the API server is down, and is resumed once it is healthy',
    async (verb) => {
      const trial = await upgradeWith(PARKS, /forward upgrade-addon/, killApiServers);
      const { world } = trial;
      expect([trial.state, trial.message]).toEqual(['parked', expect.stringContaining('cp1 is not healthy')]);
      await trial.order(verb);
      await trial.end();
      await trial.wait(600);
      expect([terminatedIn(world), suspendedIn(world)]).toEqual([[], expect.arrayContaining(['HealthCheck'])]);
      const { suspensions } = await readRunDetails(connection.runs, await trial.current());
      expect(JSON.stringify(suspensions)).toContain('the API server on cp1 is not healthy');

      Object.assign(named(world, 'cp1').programOf('kube-apiserver') ?? {}, { exits: undefined });
      await trial.wait(180);
      expect([terminatedIn(world), suspendedIn(world)]).toEqual([[], []]);
    },
  );

  it('is not resumed by a pause before the new API servers have lasted a while', async () => {
    const end = await upgradeWith(SINGLE, /forward swap-manifest/, ({ world, order }) => {
      diesForGood(world, world.controlPlane, 'kube-apiserver', 90);
      return order('pause');
    });
    expectAsBefore(end);
  });

  it('terminates no node where the settings list no target group, and the API servers are slow to start', async () => {
    const trial = await begin(
      { controlPlanes: 3, workers: 1, balancer: { ...NLB, threshold: 5 }, settings: { targetGroups: [] } },
      { to: undefined, configuration: { apiServer: { extraArgs: { 'audit-log-maxage': '30' } } } },
    );
    for (const node of trial.world.controlPlane) {
      const place = node.place.bind(node);
      node.place = (component, pod) => place(component, pod, simulation.clock.now() + 30_000);
    }
    await trial.start();
    const { state, before, after, world } = await trial.end();
    expect([state, after.broken, after.groups]).toEqual(['succeeded', [], before.groups]);
    expect(world.balancer.misroutedSeconds).toBe(0);
  });
});

describe('a scheduler', () => {
  const OLD_SCHEDULER = { cp1: [...UPGRADED.slice(0, 3), FROM] };

  it('that never becomes ready fails its proof, and goes back', async () => {
    const { state, message, after } = await upgrade({ ...SINGLE, neverReady: [`cp1/kube-scheduler:${TO}`] });
    expect([state, after.controlPlane]).toEqual(['parked', OLD_SCHEDULER]);
    expect(message).toMatch(/Only what failed was put back: .*kube-scheduler on cp1/);
  });

  it.each([/forward rejoin-balancer/, /forward upgrade-kubelet/])('that dies at %s goes back too', async (point) => {
    const { state, before, after } = await upgradeWith(SINGLE, point, ({ world }) =>
      diesForGood(world, world.controlPlane, 'kube-scheduler'),
    );
    expect([state, after.controlPlane]).toEqual(['parked', OLD_SCHEDULER]);
    expect([after.nodes, after.targets]).toEqual([before.nodes, before.targets]);
  });
});

describe('a rollback once the workers have been upgraded', () => {
  it.each([
    ['replace', {}],
    ['replace', { join: 'replank' }],
    ['in-place', {}],
  ] as const)('takes them back by %s %j, before the control plane', async (strategy, more) => {
    const shape = { ...SINGLE, workers: 2, noUserData: 'join' in more, settings: withPool({ strategy, ...more }) };
    const trial = await upgradeWith(
      shape,
      /forward (replace|upgrade)-pool: (RunInstances|SendCommand upgrade-kubelet)/,
      (each) => each.order('pause'),
    );
    expect(Object.values(trial.after.nodes).toSorted()).toEqual([FROM, TO, TO]);
    await trial.order('rollback');
    const end = await trial.end();
    expectAsBefore(end);
    expect([end.after.broken, end.after.groups[1]?.ami]).toEqual([[], AMIS[FROM]]);
  });
});

it('a rollback terminates no worker while its group still launches the new version, and says what to do', async () => {
  const trial = await begin({
    ...SINGLE,
    workers: 2,
    settings: withPool({ amis: {}, maxSurge: 0, maxUnavailable: 1 }),
  });
  const group = trial.world.cloud.group(GROUPS.workers);
  group.templateVersion = String(group.template.versions.push({ imageId: AMIS[TO] }));
  saboteur.once(/replace-pool: SendCommand reset/, () => trial.order('pause'));
  await trial.start();
  const { after } = await trial.end();
  await trial.order('rollback');
  expect(await trial.end()).toMatchObject({
    state: 'halted',
    message: expect.stringContaining('Give it a launch template for the old version'),
    after: { nodes: after.nodes },
  });

  group.templateVersion = '1';
  await trial.order('rollback');
  expectAsBefore(await trial.end());
});

describe('one bad worker', () => {
  const IN_PLACE = { ...SINGLE, workers: 2, unpooled: true };

  it('with a full disk is replaced all the same', async () => {
    expectUpgraded(
      await upgradeWith(SINGLE, /forward set-image/, ({ world }) => {
        named(world, 'w1').hasFullDisk = true;
      }),
    );
  });

  it('with a wrong clock blocks the plan', async () => {
    const blockers = await blockersOf(IN_PLACE, {}, (world) => {
      named(world, 'w1').secondsAhead = 900;
    });
    expect(blockers).toEqual([expect.stringMatching(/^clock-skew:w1: .* \d{3} s ahead/)]);
  });

  it('whose clock jumps later cannot keep an abort from ending the run, which says what it could not undo', async () => {
    const trial = await upgradeWith(IN_PLACE, /forward uncordon/, ({ world }) => {
      named(world, 'w1').secondsAhead = 900;
    });
    expect(trial.state).toBe('halted');
    await trial.order('abort');
    const { state, message, world } = await trial.end();
    expect([state, stateOf(world).groups[0]?.suspended]).toEqual(['aborted', []]);
    expect(message).toMatch(/w1: .*expired.*could not be undone/s);
  });
});
