import { describe, expect, it } from 'vitest';
import { renderManifests } from '../../local/simulator/kubeadm.ts';
import { SCENARIOS } from '../../local/simulator/scenarios.ts';
import { ETCD_TO, FROM, replacedControlPlane, TO } from '../../local/simulator/shape.ts';
import type { Trial } from '../sweep/trial.ts';
import { expectUpgraded, OLD, shapeOf, startRig, UPGRADED } from './rig.ts';

const { upgrade, upgradeWith, saboteur, agent } = await startRig();

// cp1 leads etcd, so the order is cp2, cp3, cp1.
const ordering = (verb: Parameters<Trial['order']>[0], point: RegExp, shape = shapeOf('upgrade'), request = {}) =>
  upgradeWith(shape, point, ({ order }) => order(verb), request);

async function obey({ order, end }: Trial, verb: Parameters<Trial['order']>[0]) {
  expect((await order(verb)).refusal).toBeUndefined();
  return end();
}

describe('a pause', () => {
  it('finishes the current node, and a rollback after a resume goes back to where the run began', async () => {
    const trial = await ordering('pause', /upgrade-etcd cp2/);
    const { before } = trial;
    expect(trial).toMatchObject({
      state: 'parked',
      after: { ...before, controlPlane: { cp1: OLD, cp2: UPGRADED, cp3: OLD } },
    });

    saboteur.once(/swap-manifest cp3/, () => trial.order('rollback'));
    const { state, after, run } = await obey(trial, 'resume');
    expect({ state, after, attempt: run.attempt }).toEqual({ state: 'rolled-back', after: before, attempt: 2 });
  });

  it('is taken back by a resume that comes before the safe point', async () => {
    const trial = await upgradeWith(shapeOf('single'), /stop-api-server/, ({ order }) =>
      order('pause').then(() => order('resume')),
    );
    expectUpgraded(trial);
    expect(trial.run.position.leg).toBe(0);
  });
});

describe('a resume', () => {
  it('accepts a node that was upgraded by hand, and a repair that the next failure goes back to', async () => {
    const broken = [`cp3/kube-scheduler:${TO}`];
    const trial = await upgrade(shapeOf('upgrade', { broken }), { onFailure: 'park' });
    expect(trial).toMatchObject({
      state: 'parked',
      after: { ...trial.before, controlPlane: { cp1: OLD, cp2: UPGRADED, cp3: OLD } },
    });

    const [cp1, , cp3] = trial.world.controlPlane;
    const old = cp3?.pods.get('kube-scheduler') ?? expect.unreachable();
    const repaired = { ...old, text: `${old.text}# repaired\n` };
    cp3?.place('kube-scheduler', repaired, 0);
    expect(await obey(trial, 'resume')).toMatchObject({ state: 'parked' });
    expect(cp3?.pods.get('kube-scheduler')?.text).toBe(repaired.text);

    broken.pop();
    const byHand = renderManifests({ name: 'cp1', address: cp1?.address ?? '', version: TO, etcd: ETCD_TO });
    cp1?.place('kube-apiserver', byHand['kube-apiserver'], 0);
    await trial.world.clock.skip(120);
    expectUpgraded(await obey(trial, 'resume'));
  });

  it('takes no upgraded node back to the old minor once its manifest has been edited', async () => {
    const broken: string[] = [];
    const trial = await ordering('pause', /upgrade-etcd cp2/, shapeOf('upgrade', { broken }));
    const cp2 = trial.world.controlPlane[1];
    const upgraded = cp2?.pods.get('kube-scheduler') ?? expect.unreachable();
    cp2?.place('kube-scheduler', { ...upgraded, text: `${upgraded.text}# edited\n` }, 0);
    broken.push(`cp3/etcd:${ETCD_TO}`);
    const { state, run, after } = await obey(trial, 'resume');
    expect({ state, after }).toEqual({ state: 'parked', after: trial.after });
    expect(run.noReturn.cluster?.reason).toContain('changed by hand');
  });

  it('after a blocked drain uses the replacement that is there', async () => {
    const trial = await upgrade(shapeOf('blocked-drain', { controlPlanes: 1 }), SCENARIOS['blocked-drain'].request);
    expect(trial.after.nodes).toEqual({ cp1: TO, w1: FROM, w2: TO });

    Object.assign(trial.world.workload, { minAvailable: 1 });
    const end = await obey(trial, 'resume');
    expectUpgraded(end);
    expect(end.after.nodes).toEqual({ cp1: TO, w2: TO });
  });

  it('of a halted run leaves Auto Scaling suspended until the cluster is well', async () => {
    const broken = [`cp1/kube-apiserver:${TO}`];
    const trial = await upgradeWith(shapeOf('single', { broken }), /back stop-api-server/, () =>
      broken.push(`cp1/kube-apiserver:${FROM}`),
    );
    const halted = { state: 'halted', after: { broken: [], groups: trial.after.groups } };
    expect(trial.state).toBe('halted');
    expect(trial.after.groups[0]?.suspended).toContain('HealthCheck');
    expect(await obey(trial, 'resume')).toMatchObject(halted);

    broken.length = 0;
    for (const node of trial.world.controlPlane) for (const [component, pod] of node.pods) node.place(component, pod);
    expectUpgraded(await obey(trial, 'resume'));
  });
});

describe('an abort', () => {
  it('takes back the current node, and frees the cluster', async () => {
    const trial = await ordering('abort', /swap-manifest cp3/);
    expect(trial).toMatchObject({
      state: 'aborted',
      after: { ...trial.before, controlPlane: { cp1: OLD, cp2: UPGRADED, cp3: OLD } },
    });
    expect((await trial.order('resume')).refusal).toContain('has ended as aborted');
  });

  it('does not wait for a blocked drain, lifts its cordon, and removes the replacement', async () => {
    const { state, run, after } = await ordering(
      'abort',
      /replace-pool: POST/,
      shapeOf('blocked-drain', { controlPlanes: 1 }),
      SCENARIOS['blocked-drain'].request,
    );
    expect({ state, errors: run.errors, nodes: after.nodes }).toEqual({
      state: 'aborted',
      errors: [],
      nodes: { cp1: TO, w1: FROM },
    });
    expect(after.groups.flatMap(({ suspended }) => suspended)).toEqual([]);
  });

  it('during a launch removes the replacement, and gives the group its AMI and size back', async () => {
    const { state, before, after } = await ordering('abort', /replace-pool: AttachInstances/, shapeOf('single'));
    expect({ state, groups: after.groups, nodes: after.nodes }).toEqual({
      state: 'aborted',
      groups: before.groups,
      nodes: { cp1: TO, w1: FROM },
    });
  });
});

it('neither an abort nor a rollback gives Auto Scaling back a node that fell ill after it had gone back', async () => {
  const trial = await upgradeWith(
    shapeOf('single', { broken: [`cp1/kube-apiserver:${TO}`] }),
    /back rejoin-balancer cp1: PutItem step/,
    ({ world }) => world.controlPlane[0]?.pods.delete('kube-apiserver'),
  );
  const ends = [trial, await obey(trial, 'rollback'), await obey(trial, 'abort')];
  expect(ends.map(({ state }) => state)).toEqual(['halted', 'halted', 'aborted']);
  for (const { after } of ends) expect(after.groups[0]?.suspended).toContain('HealthCheck');
});

it('an unlock does not bring back a restore that has halted', async () => {
  const trial = await ordering('abort', /suspend-scaling/, shapeOf('single'));
  agent.meddle = (faithful) => async (instanceId, command) =>
    command.source?.step === 'unpack_snapshot'
      ? { exitCode: 1, stdout: '', stderr: 'the disk is full' }
      : faithful(instanceId, command);
  expect(await obey(trial, 'restore')).toMatchObject({
    state: 'halted',
    message: expect.stringContaining('data is untouched'),
  });
  agent.meddle = undefined;
  expect(await obey(trial, 'unlock')).toMatchObject({ state: 'aborted', after: { broken: [] } });
});

describe('a rollback', () => {
  it('on request goes all the way from a run that parked after every API server had served', async () => {
    const trial = await upgrade(shapeOf('broken-scheduler', { controlPlanes: 1 }));
    expect(trial.state).toBe('parked');
    expect(await obey(trial, 'rollback')).toMatchObject({ state: 'rolled-back', after: trial.before });
  });

  it('that the commit outruns takes the configuration back too', async () => {
    const { state, before, after } = await ordering('rollback', /commit: PutItem run/, shapeOf('single'));
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
  });

  it('is refused once the run has changed nodes and has no old manifests, and says what works', async () => {
    const shape = shapeOf('single', { workers: 2, settings: replacedControlPlane(1) });
    const trial = await ordering('pause', /replace-pool: RunInstances/, shape);
    expect((await trial.order('rollback')).refusal).toMatch(/point of no return.*replank resume.*replank abort/);
  });
});

it('an unlock is refused while the run has an execution, and each answer is journalled with who asked', async () => {
  const trial = await upgradeWith(shapeOf('single'), /prepull/, async ({ order }) => {
    expect((await order('unlock')).refusal).toContain('is still running');
    await order('pause');
  });
  const entry = await trial.order('unlock');
  expect(entry).toMatchObject({ runId: trial.runId, by: expect.stringMatching(/^local:./), reason: 'a trial' });
  expect(await trial.end()).toMatchObject({
    state: 'aborted',
    message: expect.stringContaining(`unlock by ${entry.by}: a trial`),
  });
});

it('a restore downloads the snapshot by a link that SSM cannot read, and outlasts a crash at each member', async () => {
  const trial = await upgradeWith(shapeOf('upgrade'), /suspend-scaling/, ({ order }) => order('abort'));
  const [writes] = trial.world.controlPlane.flatMap(({ snapshots }) => [...snapshots.values()]);
  for (const node of trial.world.controlPlane) node.snapshots.clear();
  const sent: string[] = [];
  let restoredTo: number | undefined;
  agent.meddle = (faithful) => async (instanceId, command) => {
    sent.push(command.script);
    const result = await faithful(instanceId, command);
    if (command.source?.step === 'restore_etcd' && result.exitCode === 0) restoredTo ??= trial.world.etcd.writes;
    return result;
  };
  let crashes = 0;
  saboteur.choose = (_, effect) =>
    effect === 'SendCommand restore-etcd' && crashes++ < 3 ? 'killed after' : undefined;

  const { state, after } = await obey(trial, 'restore');
  expect({ state, restoredTo, after }).toEqual({
    state: 'restored',
    restoredTo: writes,
    after: { ...trial.before, broken: expect.anything() },
  });
  // A restore stops everything, and loses what came after the snapshot. It breaks nothing else.
  const inherent = /were down at once|stopped while in the load balancer|while it led|lost quorum|write was lost/;
  expect(after.broken.filter((each) => !inherent.test(each))).toEqual([]);
  expect(crashes).toBeGreaterThan(3);
  expect(sent.join()).not.toContain('X-Amz');
});
