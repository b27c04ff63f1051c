import fc from 'fast-check';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import type { Agent } from '../../../local/services/run-command.ts';
import { SCENARIOS } from '../../../local/simulator/scenarios.ts';
import { AMIS, ETCD_TO, FROM, TO } from '../../../local/simulator/shape.ts';
import { FAULTS, Saboteur } from '../../sweep/saboteur.ts';
import { startTrials, stateOf } from '../../sweep/trial.ts';

const saboteur = new Saboteur();
let meddle: ((faithful: Agent) => Agent) | undefined;
let trials: Awaited<ReturnType<typeof startTrials>>;

const upgrade = (name: keyof typeof SCENARIOS) => trials.upgrade({ ...SCENARIOS[name].shape, workers: 1 });
const UPGRADED = [ETCD_TO, TO, TO, TO];

beforeAll(async () => {
  trials = await startTrials({
    gateway: saboteur.gateway,
    settled: saboteur.settled,
    agent: (faithful) => (instanceId, command) => (meddle?.(faithful) ?? faithful)(instanceId, command),
  });
  saboteur.simulation = trials.simulation;
});
afterEach(() => {
  saboteur.choose = () => undefined;
  meddle = undefined;
});
afterAll(() => trials.simulation.close());

describe('with a seeded sample of the crash sweep', () => {
  /** Sends about one effect in twelve wrong, and at most one in a step. Returns the steps that were hit. */
  function sabotage(seed: number) {
    const draws = fc.sample(fc.noBias(fc.nat(12 * FAULTS.length)), { seed, numRuns: 2000 });
    const hit = new Set<string>();
    saboteur.choose = (step) => {
      const fault = hit.has(step) ? undefined : FAULTS[draws.pop() ?? -1];
      if (fault) hit.add(step);
      return fault;
    };
    return hit;
  }

  it('an upgrade succeeds, and leaves the groups as they were but for the AMI', async () => {
    const hit = sabotage(1);
    const { state, before, after } = await upgrade('upgrade');
    expect(hit.size).toBeGreaterThan(5);
    expect({ state, ...after }).toMatchObject({ state: 'succeeded', broken: [], targets: 3 });
    expect(after.controlPlane).toEqual({ cp1: UPGRADED, cp2: UPGRADED, cp3: UPGRADED });
    expect(after.nodes).toEqual({ cp1: TO, cp2: TO, cp3: TO, w2: TO });
    expect(after.groups).toEqual([before.groups[0], { ...before.groups[1], ami: AMIS[TO] }]);
  });

  it('a rollback leaves the cluster as it was', async () => {
    const hit = sabotage(2);
    const { state, before, after } = await upgrade('rollback');
    expect(hit.size).toBeGreaterThan(5);
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
  });
});

it('keeps etcd on a minor that all its members have reached, and takes the rest back', async () => {
  const { state, message, before, after } = await upgrade('etcd-stays');
  const versions = [ETCD_TO, FROM, FROM, FROM];
  expect({ state, after }).toEqual({
    state: 'rolled-back',
    after: { ...before, controlPlane: { cp1: versions, cp2: versions, cp3: versions } },
  });
  expect(message).toContain('etcd, which stays on its new minor');
});

it('takes etcd back from a minor that not all its members have reached', async () => {
  const { state, before, after } = await trials.upgrade({
    ...SCENARIOS['broken-etcd'].shape,
    etcd: '3.4.23-0',
    workers: 1,
  });
  expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
});

describe('when Run Command misleads', () => {
  it('a change that ran, although SSM reported it lost, is not made twice', async () => {
    const reported = new Set<string>();
    meddle = (faithful) => async (instanceId, command) => {
      const result = await faithful(instanceId, command);
      const operation = command.source?.parameters.OPERATION;
      if (!operation || command.source?.step !== 'swap' || reported.has(operation)) return result;
      reported.add(operation);
      return { stdout: '', stderr: 'timed out' };
    };
    const { state, before, after } = await upgrade('rollback');
    expect(reported.size).toBeGreaterThan(5);
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
  });

  it('a swap that arrives after the rollback is refused', async () => {
    let arrive = async () => ({ stderr: 'it was never sent' });
    meddle = (faithful) => (instanceId, command) => {
      if (command.source?.parameters.UPGRADE !== 'kube-apiserver') return faithful(instanceId, command);
      // With a later expiry, so that nothing but the fence stands in its way.
      const source = { ...command.source, parameters: { ...command.source.parameters, EXPIRES: '9999999999' } };
      arrive = () => faithful(instanceId, { ...command, source });
      return new Promise(() => {});
    };
    const { state, world, before } = await upgrade('upgrade');
    const [{ stderr }] = await Promise.all([arrive(), trials.simulation.clock.skip(60)]);

    expect(stderr).toContain('fencing number');
    expect({ state, after: stateOf(world) }).toEqual({ state: 'rolled-back', after: before });
  });

  it('an answer that was cut is not taken for a whole one', async () => {
    meddle = (faithful) => async (instanceId, command) => {
      const result = await faithful(instanceId, command);
      return command.source?.step === 'render' ? { ...result, stdout: result.stdout.padEnd(30_000) } : result;
    };
    expect(await upgrade('upgrade')).toMatchObject({
      state: 'blocked',
      message: expect.stringContaining("cut at SSM's limit"),
    });
  });

  it('an agent that is down is found in the plan', async () => {
    meddle = (faithful) => async (instanceId, command) =>
      instanceId.endsWith('2') ? { stdout: '', stderr: 'down' } : faithful(instanceId, command);
    expect(await upgrade('upgrade')).toMatchObject({
      state: 'blocked',
      message: expect.stringMatching(/^cp2: The SSM agent/),
    });
  });
});

it('stops no member while another is down', async () => {
  // cp3 loses its etcd just as cp2, the first to change, leaves the load balancer.
  saboteur.choose = (_, effect) => {
    if (effect === 'DeregisterTargets') trials.simulation.world().controlPlane[2]?.pods.delete('etcd');
    return undefined;
  };
  const { state, message, world, before, after } = await upgrade('upgrade');
  expect(state).toBe('blocked');
  expect(message).toContain('cp2 cannot be spared: etcd is not healthy on cp3');
  expect(after.controlPlane.cp2).toEqual(before.controlPlane.cp2);
  expect(world.controlPlane.flatMap(({ backups }) => [...backups])).toEqual([]);
});
