import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import type { UpgradeRequest } from '../../core/api/request.ts';
import { SCENARIOS } from '../../local/simulator/scenarios.ts';
import { FROM, GROUPS, SIMULATED, TO } from '../../local/simulator/shape.ts';
import { stateOf } from '../sweep/trial.ts';
import { shapeOf, startRig } from './rig.ts';

const { begin, upgrade, ask, connection, simulation, upgradeWith, saboteur, agent } = await startRig();
const SINGLE = shapeOf('single');
const BUDGET = 'budget-allows-no-eviction:default/web';
const planOf = (request: Partial<UpgradeRequest> = { to: TO }) => ask({ ...request, planOnly: true });

it.each(['1.34.3', 'V1.34.3 ', '1.34'])('takes %j for v1.34.3', async (to) => {
  await begin(SINGLE);
  expect((await planOf({ to })).run).toMatchObject({ state: 'planned', to: TO });
});

it('says so if the source of binaries offers no patch of a minor', async () => {
  await begin(SINGLE);
  expect((await planOf({ to: '1.40' })).plan?.findings).toMatchObject([
    { message: expect.stringContaining('offers no release of v1.40.') },
  ]);
});

describe('a plan that was reviewed', () => {
  it('has the same digest for as long as nothing moves, and another for another request', async () => {
    await begin(SINGLE);
    const digests = [];
    for (const etcdImageTag of [undefined, undefined, '3.5.31-0'])
      digests.push((await planOf({ to: TO, etcdImageTag })).plan?.review?.digest);
    expect(digests[0]).toMatch(/^sha256:\w{64}$/);
    expect([digests[1] === digests[0], digests[2] === digests[0]]).toEqual([true, false]);
  });

  it('is applied after its pool has grown, new workers included, and sets the pace of the next', async () => {
    const { world } = await begin(SINGLE);
    const { run: reviewed } = await planOf();
    Object.assign(world.cloud.group(GROUPS.workers), { desired: 2, max: 2 });
    await simulation.clock.skip(90);
    const { run } = await ask({ plan: reviewed.id });
    expect([run.state, stateOf(world).nodes]).toEqual(['succeeded', { cp1: TO, w3: TO, w4: TO }]);

    await begin(SINGLE);
    const { estimate } = (await planOf()).plan ?? {};
    expect(estimate?.basis).toBe(run.id);
    expect(estimate?.apiDowntimeSeconds).toBeGreaterThan(15);
  });

  it('is refused once something has moved, which is named', async () => {
    const { world, before } = await begin(SINGLE);
    const { run: reviewed } = await planOf();
    world.objects.coredns += '-rebuilt';
    const { run, plan } = await ask({ plan: reviewed.id });
    expect(plan?.findings[0]).toMatchObject({
      id: `plan-stale:${reviewed.id}`,
      message: expect.stringMatching(/^Since the plan:\n- the image of coredns was \S+, and is \S+-rebuilt$/),
    });
    expect([run.state, stateOf(world).controlPlane]).toEqual(['blocked', before.controlPlane]);
  });

  it('is refused after a pause too, if the run had yet to change anything', async () => {
    await begin(SINGLE);
    const { run: reviewed } = await planOf();
    const trial = await upgradeWith(SINGLE, /prepull/, ({ order }) => order('pause'), {
      to: undefined,
      plan: reviewed.id,
    });
    trial.world.objects.coredns += '-rebuilt';
    await trial.order('resume');
    expect(await trial.end()).toMatchObject({ state: 'parked', message: expect.stringContaining('Since the plan') });
  });

  it('is refused after its expiry', async () => {
    await begin(SINGLE);
    const { run: reviewed, plan } = await planOf();
    const expiresAt = plan?.review?.expiresAt ?? '';
    expect(Math.round((Date.parse(expiresAt) - simulation.clock.now()) / 3_600_000)).toBe(72);
    const review = {
      digest: '',
      facts: {},
      ...plan?.review,
      expiresAt: new Date(simulation.clock.now()).toISOString(),
    };
    if (plan) await connection.runs.recordsOf(reviewed.id).putPlan({ ...plan, review });
    expect((await ask({ plan: reviewed.id })).run.outcome?.message).toContain('The plan expired');
  });
});

it('goes past a blocker that a resume names, and journals who said so', async () => {
  const trial = await begin(SINGLE, { to: TO });
  await trial.start();
  await trial.order('pause');
  expect((await trial.end()).state).toBe('parked');
  Object.assign(trial.world.workload, { minAvailable: 2 });
  await trial.order('resume');
  expect(await trial.end()).toMatchObject({
    state: 'parked',
    message: expect.stringContaining('a drain would hang on default/web-'),
  });

  const { by } = await trial.order('resume', { override: [BUDGET] });
  expect((await trial.end()).message).toMatch(/^Drain and replace \(workers\) failed/);
  expect(await connection.runs.journalOf(SIMULATED.name).overridesOf(trial.runId)).toMatchObject([
    { finding: BUDGET, by },
  ]);
});

describe('a change of configuration with no version', () => {
  it('reaches every API server and the ConfigMap, and no kubelet', async () => {
    const { state, before, after, world } = await upgrade(shapeOf('reconfigure'), SCENARIOS.reconfigure.request);
    expect({ state, after }).toEqual({
      state: 'succeeded',
      after: { ...before, objects: { ...before.objects, configuration: expect.any(String) } },
    });
    expect(parse(after.objects.configuration)).toMatchObject({
      kubernetesVersion: FROM,
      apiServer: { extraArgs: [{ name: 'audit-log-maxage' }] },
    });
    for (const node of world.controlPlane)
      expect(node.pods.get('kube-apiserver')?.text).toContain('--audit-log-maxage=30');
  });

  it('can be resumed after a pause, and still rolled back', async () => {
    const trial = await upgradeWith(
      shapeOf('reconfigure'),
      /rejoin-balancer/,
      (each) => each.order('pause'),
      SCENARIOS.reconfigure.request,
    );
    saboteur.once(/rejoin-balancer/, () => trial.order('rollback'));
    await trial.order('resume');
    const { state, after, world } = await trial.end();
    expect({ state, after }).toEqual({ state: 'rolled-back', after: trial.before });
    for (const node of world.controlPlane) expect(node.pods.get('kube-apiserver')?.text).not.toContain('audit');
  });
});

it('asks every worker that is upgraded in place, a page of them at a time, and none that is replaced', async () => {
  const asked = new Set<string>();
  agent.meddle = (faithful) => (instanceId, command) => {
    if (command.source?.step === 'examine') asked.add(instanceId);
    return faithful(instanceId, command);
  };
  for (const [unpooled, count] of [
    [false, 1],
    [true, 26],
  ] as const) {
    await begin({ controlPlanes: 1, workers: 25, unpooled, fillerPods: 30 });
    const { run, plan } = await planOf();
    expect([run.state, asked.size]).toEqual(['planned', count]);
    expect(plan?.findings.at(-1)).toMatchObject({
      id: 'more-findings:local-data',
      message: expect.stringMatching(/^650 more/),
    });
  }
});
