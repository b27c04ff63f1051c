import { describe, expect, it } from 'vitest';
import { AMIS, FROM, GROUPS, replacedControlPlane, type Shape, TO, withPool } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { expectUpgraded, shapeOf, startRig, UPGRADED } from './rig.ts';

const { upgrade, upgradeWith, begin, saboteur, agent } = await startRig();
const single = (more: Partial<Shape> = {}) => shapeOf('single', more);
const named = ({ machines }: World, wanted: string) =>
  machines.find(({ name }) => name === wanted) ?? expect.unreachable();
const workersOf = (world: World) => world.cloud.group(GROUPS.workers);

async function upgradeAfter(shape: Shape, change: (world: World) => unknown) {
  const trial = await begin(shape);
  change(trial.world);
  await trial.start();
  return { ...trial, ...(await trial.end()) };
}

describe('a pool', () => {
  it('has one canary, which soaks, and then fills its window, oldest first, waiting for each volume', async () => {
    const begun: [string, number][] = [];
    const trial = await begin(
      single({
        workers: 5,
        spareReplicas: 6,
        seconds: { detach: 40 },
        settings: { ...withPool({ maxSurge: 2, maxUnavailable: 1 }), gates: { soakSeconds: 300 } },
      }),
    );
    let [largest, mostOut] = [0, 0];
    saboteur.meanwhile = () => {
      const { machines, clock } = trial.world;
      for (const { name, node } of machines.slice(1))
        if (node?.unschedulable && !begun.some(([each]) => each === name)) begun.push([name, clock.now()]);
      largest = Math.max(largest, workersOf(trial.world).desired);
      mostOut = Math.max(
        mostOut,
        5 - machines.slice(1).filter(({ isReady, node }) => isReady && !node?.unschedulable).length,
      );
    };
    await trial.start();
    expectUpgraded(await trial.end());
    expect([begun[0]?.[0], largest, mostOut]).toEqual(['w1', 7, 1]);
    expect((begun[1]?.[1] ?? 0) - (begun[0]?.[1] ?? 0)).toBeGreaterThan(300_000);
    expect(trial.world.workload.evictions).toBe(10);
  });

  it('pauses once the nodes in progress are finished, with no taint left', async () => {
    const { state, after } = await upgradeWith(single({ workers: 2 }), /replace-pool: AttachInstances/, ({ order }) =>
      order('pause'),
    );
    expect([state, after.broken, after.nodes, after.groups[1]?.size]).toEqual([
      'parked',
      [],
      { cp1: TO, w2: FROM, w3: TO },
      [2, 2, 2],
    ]);
  });

  it('with no surge fills each vacancy with an instance of its own, also after a resume', async () => {
    const trial = await upgrade(
      shapeOf('no-surge', {
        workers: 3,
        spareReplicas: 6,
        wrongAmi: true,
        settings: withPool({ maxSurge: 0, maxUnavailable: 2, join: 'replank' }),
      }),
    );
    expect([trial.state, Object.keys(trial.after.nodes).slice(0, 3)]).toEqual(['parked', ['cp1', 'w2', 'w3']]);
    trial.world.shape.wrongAmi = false;
    await trial.order('resume');
    expectUpgraded(await trial.end());
  });

  it('in place puts back a kubelet that does not come up, and goes no further', async () => {
    const { state, message, after } = await upgrade(shapeOf('in-place', { workers: 2, broken: [`w1/kubelet:${TO}`] }));
    expect([state, after.broken, after.nodes]).toEqual(['parked', [], { cp1: TO, w1: FROM, w2: FROM }]);
    expect(message).toContain('w1: upgrade-kubelet failed');
  });

  it.each([
    ['never joins', { noUserData: true }, () => {}, /has not joined the cluster\. Its kubelet has never run/],
    [
      'cannot be had',
      {},
      (world: World) => world.cloud.soldOut.add('m7i.large'),
      /3 tries have given w1 no replacement.*InsufficientInstanceCapacity/,
    ],
  ])('drains nothing if the replacement %s, and says why', async (_, more, change, reason) => {
    const { state, message, before, after, world } = await upgradeAfter(single(more), change);
    expect([state, world.workload.evictions, after.broken, after.groups]).toEqual(['parked', 0, [], before.groups]);
    expect(message).toMatch(reason);
  });
});

describe("a group's manners", () => {
  it('keep a mixed instances policy and its Spot share, try its next type, and do not wait for a lifecycle hook', async () => {
    const { state, after, world, run } = await upgradeAfter(single(), (each) => {
      Object.assign(workersOf(each), { types: ['m7i.large', 'm6i.large'], holdSeconds: 3600 });
      each.cloud.instance(named(each, 'w1').id).isSpot = true;
      each.cloud.soldOut.add('m7i.large');
    });
    expect([state, after.broken, workersOf(world).types, named(world, 'w1').node]).toEqual([
      'succeeded',
      [],
      ['m7i.large', 'm6i.large'],
      undefined,
    ]);
    expect(world.cloud.instance(named(world, 'w2').id)).toMatchObject({
      type: 'm6i.large',
      isSpot: true,
      imageId: AMIS[TO],
    });
    expect(Date.parse(run.endedAt ?? '') - Date.parse(run.createdAt)).toBeLessThan(1_800_000);
  });

  it.each(['w1', 'w2'])('end with the size that it had if %s is interrupted', async (name) => {
    const { state, after, before } = await upgradeWith(single(), /replace-pool: SetInstanceProtection/, ({ world }) =>
      world.lose(named(world, name)),
    );
    const left = Object.entries(after.nodes).filter(([, version]) => !version.includes('not Ready'));
    expect([state, after.broken, left.map(([, version]) => version), after.groups[1]?.size]).toEqual([
      'succeeded',
      [],
      [TO, TO],
      before.groups[1]?.size,
    ]);
  });

  it("let an autoscaler's scale-in stand, and keep it from the new node", async () => {
    const { state, after, world } = await upgradeWith(
      single({ workers: 3, spareReplicas: 6 }),
      /replace-pool: POST/,
      ({ world: each }) => {
        Object.assign(workersOf(each), { min: 1, desired: workersOf(each).desired - 1 });
      },
    );
    expect([state, after.groups[1]?.size, named(world, 'w4').running]).toEqual(['succeeded', [1, 2, 3], true]);
  });
});

describe('a red gate', () => {
  const GATED = { gates: { alarms: ['network'] } };

  it('after the first control-plane node takes that back', async () => {
    const trial = await begin(shapeOf('upgrade', { settings: GATED }));
    trial.world.cloud.alarms.set('network', 'OK');
    saboteur.once(/rejoin-balancer cp2/, () => trial.world.cloud.alarms.set('network', 'ALARM'));
    await trial.start();
    expect(await trial.end()).toMatchObject({
      state: 'rolled-back',
      after: trial.before,
      message: expect.stringContaining('"network" has gone off'),
    });
    expect(named(trial.world, 'cp3').backups.size).toBe(0);
  });

  it('is found by the plan, as are pools that cannot work', async () => {
    const pools = {
      ...withPool({ maxSurge: 0 }).pools,
      second: withPool({}).pools.workers,
      lost: withPool({ autoScalingGroup: 'none' }).pools.workers,
    };
    const { state, message } = await upgrade(single({ settings: { ...GATED, pools } }));
    expect(state).toBe('blocked');
    expect(message).toMatch(
      /^network: .*there is no alarm.*\nworkers\+second: More than one pool.*\nworkers: The limits of the pool workers.*\nlost: There is no Auto Scaling group/,
    );
  });

  it('is a Node that stops being Ready, and no other is drained meanwhile', async () => {
    const { state, message, after } = await upgradeWith(
      single({ workers: 3, spareReplicas: 6 }),
      /replace-pool: Terminate/,
      ({ world }) => {
        named(world, 'w3').kubeletRuns = false;
      },
    );
    expect([state, after.nodes.w2]).toEqual(['parked', FROM]);
    expect(message).toContain('has been red for 300 s: w3 is not Ready');
  });
});

describe('a control plane that is replaced', () => {
  const replaced = (surge: number, more: Partial<Shape> = {}): Shape => ({
    controlPlanes: 3,
    workers: 0,
    settings: replacedControlPlane(surge),
    ...more,
  });

  function expectReplaced({ state, message, after }: Awaited<ReturnType<typeof upgrade>>) {
    expect([state, after.broken, after.targets, after.groups[0]?.size], message).toEqual([
      'succeeded',
      [],
      3,
      [3, 3, 3],
    ]);
    expect(Object.values(after.controlPlane)).toEqual([UPGRADED, UPGRADED, UPGRADED]);
    expect(Object.keys(after.nodes)).toEqual(Object.keys(after.controlPlane));
  }

  it('is as it was after a join that fails, with no learner and no instance left', async () => {
    const { state, before, after } = await upgrade(replaced(1, { joinFails: true }));
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
  });

  it('goes on when the old node dies in its drain, and replank between removing a member and recording it', async () => {
    let removals = 0;
    saboteur.choose = (_, effect) =>
      effect === 'SendCommand remove-member' && removals++ === 0 ? 'killed after' : undefined;
    expectReplaced(await upgradeWith(replaced(1), /drain cp1: PATCH/, ({ world }) => world.lose(named(world, 'cp1'))));
  });

  it('is as it was if the successor dies in its join, although its group does not notice', async () => {
    const { state, before, after } = await upgradeWith(replaced(1), /join-member cp1: SendCommand join/, ({ world }) =>
      world.lose(named(world, 'cp4')),
    );
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
  });

  it('has its vacancy filled by a resume, after a join that failed with no surge', async () => {
    const trial = await upgrade(replaced(0, { joinFails: true }));
    expect([trial.state, trial.after.broken, Object.keys(trial.after.controlPlane)]).toEqual([
      'parked',
      [],
      ['cp2', 'cp3'],
    ]);
    trial.world.shape.joinFails = false;
    await trial.order('resume');
    expectReplaced({ ...trial, ...(await trial.end()) });
  });

  it('begins with a node that was dead before, once the request says that it is', async () => {
    const trial = await begin(replaced(1), { override: ['control-plane-node-dead:cp2'] });
    trial.world.lose(named(trial.world, 'cp2'));
    await trial.world.clock.skip(60);
    await trial.start();
    expectReplaced({ ...trial, ...(await trial.end()) });
  });

  it('sends no token or key through Run Command in clear', async () => {
    const seen: string[] = [];
    agent.meddle = (faithful) => async (instanceId, command) => {
      const result = await faithful(instanceId, command);
      seen.push(JSON.stringify(command.source), result.stdout);
      return result;
    };
    expect((await upgrade(replaced(1, { controlPlanes: 1 }))).state).toBe('succeeded');
    expect([seen.join().includes('"step":"join"'), seen.join().includes('simula.')]).toEqual([true, false]);
  });
});

it('takes a percentage of the pool without its replacements', async () => {
  const shape = { controlPlanes: 1, workers: 4, spareReplicas: 4, settings: withPool({ maxSurge: '25%' }) };
  const trial = await begin(shape);
  let most = 0;
  saboteur.meanwhile = () => {
    most = Math.max(
      most,
      trial.world.machines.filter(({ running, isControlPlane }) => running && !isControlPlane).length,
    );
  };
  await trial.start();
  expect([(await trial.end()).state, most]).toEqual(['succeeded', 5]);
});
