import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { ETCD_TO, FROM, REGISTRY, TO } from '../../local/simulator/shape.ts';
import { stateOf } from '../sweep/trial.ts';
import { expectUpgraded, inClear, shapeOf, startRig } from './rig.ts';

const trials = await startRig();
const { agent, upgradeWith } = trials;
const upgrade = (...shape: Parameters<typeof shapeOf>) => trials.upgrade(shapeOf(...shape));

it('keeps etcd on a minor that all its members have reached, and takes the rest back', async () => {
  const { run, state, message, before, after } = await upgrade('etcd-stays');
  expect(Object.keys(run.noReturn)).toEqual(['etcd']);
  const versions = [ETCD_TO, FROM, FROM, FROM];
  expect({ state, after }).toEqual({
    state: 'rolled-back',
    after: { ...before, controlPlane: { cp1: versions, cp2: versions, cp3: versions } },
  });
  expect(message).toContain('etcd, which stays on its new minor');
});

it('takes etcd back from a minor that not all its members have reached', async () => {
  const { state, before, after } = await upgrade('broken-etcd', { etcd: '3.4.23-0' });
  expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
});

describe('when Run Command misleads', () => {
  it('a change that ran, although SSM reported it lost, is not made twice', async () => {
    const reported = new Set<string>();
    agent.meddle = (faithful) => async (instanceId, command) => {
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
    agent.meddle = (faithful) => (instanceId, command) => {
      if (command.source?.parameters.UPGRADE !== 'kube-apiserver') return faithful(instanceId, command);
      // With a later expiry, so that nothing but the fence stands in its way.
      const source = { ...command.source, parameters: { ...command.source.parameters, EXPIRES: '9999999999' } };
      arrive = () => faithful(instanceId, inClear({ ...command, source }));
      return new Promise(() => {});
    };
    const { state, world, before } = await upgrade('upgrade');
    const [{ stderr }] = await Promise.all([arrive(), trials.simulation.clock.skip(60)]);

    expect(stderr).toContain('fencing number');
    expect({ state, after: stateOf(world) }).toEqual({ state: 'rolled-back', after: before });
  });

  it('an answer that was cut is not taken for a whole one', async () => {
    agent.meddle = (faithful) => async (instanceId, command) => {
      const result = await faithful(instanceId, command);
      return command.source?.step === 'render' ? { ...result, stdout: result.stdout.padEnd(30_000) } : result;
    };
    expect(await upgrade('upgrade')).toMatchObject({
      state: 'blocked',
      message: expect.stringContaining("cut at SSM's limit"),
    });
  });

  it('an answer that is malformed ends the step, and is not quoted', async () => {
    agent.meddle = (faithful) => async (instanceId, command) =>
      command.source?.step === 'inspect'
        ? { exitCode: 0, stdout: '{"hunter2":,', stderr: '' }
        : faithful(instanceId, command);
    const { message } = await upgrade('single');
    expect([
      message.includes('inspect returned an incomplete or malformed answer on cp1'),
      message.includes('hunter2'),
    ]).toEqual([true, false]);
  });

  it('an agent that is down is found in the plan', async () => {
    agent.meddle = (faithful) => async (instanceId, command) =>
      instanceId.endsWith('2') ? { stdout: '', stderr: 'down' } : faithful(instanceId, command);
    expect(await upgrade('upgrade')).toMatchObject({
      state: 'blocked',
      message: expect.stringMatching(/^cp2: The SSM agent/),
    });
  });
});

it('says that a component whose mirror pod is refused runs, and not that it crashed', async () => {
  const { state, message } = await upgrade('single', { refusesMirrors: true });
  expect(state).toBe('parked');
  expect(message).toMatch(/^Wait for mirror pods failed.*the component runs, but is not mirrored/);
});

describe('an image that is collected after the prepull', () => {
  const collect = (image: string, registryDown: boolean) =>
    upgradeWith(shapeOf('single', { registryDown }), /suspend-scaling/, ({ world }) =>
      world.controlPlane[0]?.garbageCollected.add(`${REGISTRY}/${image}`),
    );

  it('is pulled again before its node stops', async () => expectUpgraded(await collect(`etcd:${ETCD_TO}`, false)));

  it.each([TO, FROM])('keeps its node from stopping if %s cannot be pulled', async (version) => {
    const { state, message, before, after } = await collect(`kube-scheduler:${version}`, true);
    expect({ state, after }).toEqual({ state: 'blocked', after: before });
    expect(message).toContain(`no longer has ${REGISTRY}/kube-scheduler:${version}`);
  });
});

describe('a lone member whose data the new version has ruined', () => {
  it('gets every write back from its last snapshot', async () => {
    const { state, before, after, world } = await upgrade('lone-etcd');
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
    expect(world.acknowledged).toBeGreaterThan(300);
  });

  it('is left alone if an API server may have run since, until somebody restores it', async () => {
    const trial = await upgradeWith(shapeOf('lone-etcd'), /recover-member/, ({ world }) => {
      for (const node of world.controlPlane) node.finalSnapshot = undefined;
    });
    expect(trial.state).toBe('halted');
    expect(trial.message).toContain('cannot prove that no API server has run');
    expect(trial.after.broken).toEqual([]);

    await trial.order('restore');
    const { state, after } = await trial.end();
    expect({ state, after }).toEqual({
      state: 'restored',
      after: { ...trial.before, broken: ['an acknowledged write was lost'] },
    });
  });
});

// Last, since it changes the bundles.
describe('when a member dies just as another node leaves the load balancer', () => {
  const withMemberDying = () =>
    upgradeWith(shapeOf('upgrade'), /SendCommand start-forwarding/, ({ world }) =>
      world.controlPlane[2]?.pods.delete('etcd'),
    );

  it('the quorum gate stops no second member', async () => {
    const { state, message, world, before, after } = await withMemberDying();
    expect(state).toBe('blocked');
    expect(message).toContain('cp2 cannot be taken out of service: etcd is not healthy on cp3');
    expect(after.controlPlane.cp2).toEqual(before.controlPlane.cp2);
    expect(world.controlPlane.flatMap(({ backups }) => [...backups])).toEqual([]);
    expect([after.broken, after.groups[0]?.suspended]).toEqual([[], expect.arrayContaining(['HealthCheck'])]);
  });

  it('quorum is lost without that gate', async () => {
    const { template, restartFunctions } = trials.simulation;
    for (const { asset } of template.all('AWS::Lambda::Function', z.object({}))) {
      const file = join(asset, 'index.mjs');
      writeFileSync(
        file,
        readFileSync(file, 'utf8').replace(/function (whyNotStop|whyApiServerMustStay)\([^)]*\)\s*\{/g, '$&return;'),
      );
    }
    await restartFunctions();
    expect((await withMemberDying()).after.broken).toContain('etcd lost quorum');
  });
});
