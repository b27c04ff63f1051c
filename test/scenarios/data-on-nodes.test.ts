import { describe, expect, it } from 'vitest';
import { historyOf } from '../../cli/run/history.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import { FROM, replacedControlPlane, type Shape, SIMULATED, TO } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { expectUpgraded, named, shapeOf, startRig } from './rig.ts';
import { addJob, addPod, DO_NOT_DISRUPT } from './workloads.ts';

const { upgradeWith, blockersOf, begin, saboteur, connection } = await startRig();
const SINGLE = shapeOf('single');

const instanceOf = (world: World, name: string) => world.cloud.instance(named(world, name).id);
const idsOf = (blockers: string[]) => blockers.map((each) => each.split(': ')[0]);

function addVolume(world: World, node: string, claim = 'data') {
  const pin = { key: 'topology.topolvm.io/node', operator: 'In', values: [node] };
  world.workload.others.volumes.push({
    metadata: { name: `pv-${claim}` },
    spec: {
      claimRef: { namespace: 'default', name: claim },
      csi: { driver: 'topolvm.io', volumeHandle: claim },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [pin] }] } },
    },
    status: { phase: 'Bound' },
  });
}

const HOST_PATH = {
  volumes: [{ name: 'v', hostPath: { path: '/var/lib/files' } }],
  containers: [{ name: 'c', volumeMounts: [{ name: 'v', mountPath: '/data' }] }],
};

async function upgradeAfter<T>(shape: Shape, change: (world: World) => T, request?: Partial<UpgradeRequest>) {
  const trial = await begin(shape, request);
  const made = change(trial.world);
  await trial.start();
  return { ...trial, ...(await trial.end()), made };
}

describe('a worker that is to be terminated', () => {
  const burden = (world: World) => {
    addVolume(world, 'w1');
    addPod(world, 'w1', 'StatefulSet', 'files', HOST_PATH);
    addPod(world, 'w2', 'StatefulSet', 'game', {}, DO_NOT_DISRUPT);
    instanceOf(world, 'w1').isProtected = true;
  };
  const override = [
    'pod-not-to-be-disrupted:default/game',
    'local-volume:default/data',
    'host-path-data:default/files',
    'instance-protected:w1',
  ];
  const TWO = { ...SINGLE, workers: 2 };

  it('blocks the plan with its data, its protection, its standby and a pod that is not to be disrupted', async () => {
    const blockers = await blockersOf(TWO, {}, (world) => {
      burden(world);
      Object.assign(instanceOf(world, 'w2').group ?? {}, { min: 1, desired: 1 });
      instanceOf(world, 'w2').isOnStandby = true;
    });
    expect(idsOf(blockers)).toEqual([...override, 'instance-on-standby:w2']);
  });

  it('is replaced once each blocker is overridden', async () =>
    expectUpgraded(await upgradeAfter(TWO, burden, { override })));

  it('is not drained if a hostPath is mounted after the plan', async () => {
    const { state, message, world } = await upgradeWith(SINGLE, /replace-pool: AttachInstances/, (trial) =>
      addPod(trial.world, 'w1', 'StatefulSet', 'files', HOST_PATH),
    );
    expect([state, world.workload.evictions, world.workload.others.pods[0]?.evictedAt]).toEqual([
      'parked',
      0,
      undefined,
    ]);
    expect(message).toMatch(/hostPath \/var\/lib\/files on w1.*override host-path-data:default\/files/);
  });

  it('goes back into service if a volume appears during its drain, until a resume overrides that', async () => {
    const trial = await upgradeWith(SINGLE, /replace-pool: POST/, ({ world }) => addVolume(world, 'w1'));
    expect([trial.state, trial.after.nodes.w1]).toEqual(['parked', FROM]);
    expect(trial.message).toMatch(/PersistentVolume pv-data.*override local-volume:default\/data/);
    await trial.order('resume', { override: ['local-volume:default/data'] });
    expectUpgraded(await trial.end());
  });

  it('goes back into service if it is protected during its drain', async () => {
    const { state, message, after } = await upgradeWith(SINGLE, /replace-pool: POST/, ({ world }) => {
      instanceOf(world, 'w1').isProtected = true;
    });
    expect([state, after.nodes.w1]).toEqual(['parked', FROM]);
    expect(message).toContain('override instance-protected:w1');
  });

  it("is held neither by an evicted pod's generic ephemeral volume nor by a DaemonSet's attached one", async () => {
    const trial = await upgradeAfter(SINGLE, (world) => {
      for (const [kind, name] of [
        ['StatefulSet', 'build'],
        ['DaemonSet', 'agent'],
      ] as const) {
        addPod(world, 'w1', kind, name, { volumes: [{ name: 'tmp', ephemeral: {} }] });
        addVolume(world, 'w1', `${name}-0-tmp`);
      }
      world.workload.others.attachments.set(named(world, 'w1'), ['kubernetes.io/csi/topolvm.io^agent-0-tmp']);
    });
    expectUpgraded(trial);
  });
});

it('a replacement that has been given a volume stays in service after an abort', async () => {
  const { state, after, runId } = await upgradeWith(
    { ...SINGLE, seconds: { podStop: 60 } },
    /replace-pool: POST/,
    ({ world, order }) => {
      addVolume(world, 'w2');
      return order('abort');
    },
  );
  expect([state, after.nodes, after.broken]).toEqual(['aborted', { cp1: TO, w1: FROM, w2: TO }, []]);
  const notes = (await connection.runs.recordsOf(runId).list('step')).map(({ note }) => note);
  expect(notes).toContainEqual(expect.stringMatching(/^w2 stays in service: .*override local-volume:default\/data/));
});

describe('a control-plane node that is to be terminated', () => {
  const REPLACED = { controlPlanes: 3, workers: 0, settings: replacedControlPlane(1) };

  it('blocks the plan with its data and its protection', async () => {
    const blockers = await blockersOf(REPLACED, {}, (world) => {
      addVolume(world, 'cp2');
      instanceOf(world, 'cp3').isProtected = true;
    });
    expect(idsOf(blockers)).toEqual(['local-volume:default/data', 'instance-protected:cp3']);
  });

  it.each([
    ['before', /join-member cp1/, 'Drain (cp1) failed'],
    ['during', /drain cp1: PATCH/, 'Remove etcd member (cp1) failed'],
  ])('stays if a volume appears %s its drain', async (_, point, failure) => {
    const { state, message, before, after } = await upgradeWith(REPLACED, point, ({ world }) =>
      addVolume(world, 'cp1'),
    );
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
    expect(message).toContain(failure);
    expect(message).toContain('override local-volume:default/data');
  });

  it('stays in service if it is a newcomer with a volume', async () => {
    const { state, message, after } = await upgradeWith(REPLACED, /drain cp1: PATCH/, ({ world }) => {
      addVolume(world, 'cp1');
      addVolume(world, 'cp4', 'new');
    });
    expect([state, after.nodes, after.targets]).toEqual(['halted', { cp1: FROM, cp2: FROM, cp3: FROM, cp4: TO }, 4]);
    expect(message).toContain('override local-volume:default/new');
  });
});

describe("a Job's pod that is not to be disrupted", () => {
  it('is named by the plan, and evicted only once it has finished', async () => {
    const trial = await upgradeAfter(SINGLE, (world) =>
      Object.assign(addJob(world), { endsAt: world.clock.now() + 600_000 }),
    );
    expectUpgraded(trial);
    expect(trial.made.evictedAt).toBeGreaterThanOrEqual(trial.made.endsAt);
    const plan = await connection.runs.recordsOf(trial.runId).plan();
    expect(plan?.findings).toContainEqual(
      expect.objectContaining({ id: 'job-holds-drain:default/report', severity: 'warning' }),
    );
  });

  it('parks the run when the drain has run out of time', async () => {
    const { state, message, made } = await upgradeAfter(
      { ...SINGLE, settings: { timeouts: { drainSeconds: 60 } } },
      addJob,
    );
    expect([state, made.evictedAt]).toEqual(['parked', undefined]);
    expect(message).toContain('default/report-0 is annotated karpenter.sh/do-not-disrupt: "true"');
  });
});

it('the history lists every evicted pod, also one whose eviction replank was killed after', async () => {
  let evictions = 0;
  saboteur.choose = (_, effect) => (effect.endsWith('/eviction') && evictions++ === 0 ? 'killed after' : undefined);
  const trial = await upgradeAfter({ ...SINGLE, seconds: { podStop: 30 } }, () => {});
  expectUpgraded(trial);
  const history = await historyOf(connection.runs, SIMULATED.name, {
    run: trial.runId,
    commands: false,
    evictions: true,
  });
  expect(history.filter(({ kind }) => kind === 'eviction')).toMatchObject([
    { text: 'default/web-0 from w1', pod: 'default/web-0', node: 'w1' },
    { text: 'default/web-1 from w1' },
  ]);
});
