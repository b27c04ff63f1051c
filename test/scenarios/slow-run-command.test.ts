import { expect, it } from 'vitest';
import { TO, withPool } from '../../local/simulator/shape.ts';
import { expectUpgraded, shapeOf, startRig } from './rig.ts';

const { agent, upgrade } = await startRig();

it('five control-plane nodes and a pool in place are upgraded while Run Command is slow and throttles', async () => {
  const settings = withPool({ strategy: 'in-place', maxUnavailable: 10 });
  const trial = await upgrade({ controlPlanes: 5, workers: 10, spareReplicas: 20, settings });
  const { state, message, after } = trial;
  expect([state, after.broken, Object.values(after.nodes)], message).toEqual(['succeeded', [], Array(15).fill(TO)]);
  expect(trial.world.throttle.refused).toBeGreaterThan(0);
});

it('a swap that is never delivered is sent again before its step times out', async () => {
  let swaps = 0;
  agent.meddle = (faithful) => async (instanceId, command) =>
    command.source?.step === 'swap' && swaps++ === 0
      ? { stdout: '', stderr: '', staysPending: true }
      : faithful(instanceId, command);
  expectUpgraded(await upgrade(shapeOf('single', { workers: 0 })));
  expect(swaps).toBeGreaterThan(3);
});
