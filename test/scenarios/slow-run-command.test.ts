import { expect, it } from 'vitest';
import { TO, withPool } from '../../local/simulator/shape.ts';
import { expectUpgraded, shapeOf, startRig } from './rig.ts';

const { simulation, agent, upgrade, begin, ask } = await startRig();

it('five control-plane nodes and a pool in place are upgraded while Run Command is slow and throttles', async () => {
  const settings = withPool({ strategy: 'in-place', maxUnavailable: 10 });
  const trial = await upgrade({ controlPlanes: 5, workers: 10, spareReplicas: 20, settings });
  const { state, message, after } = trial;
  expect([state, after.broken, Object.values(after.nodes)], message).toEqual(['succeeded', [], Array(15).fill(TO)]);
  expect(trial.world.throttle.refused).toBeGreaterThan(0);
});

it('a swap that is never delivered is soon sent again, and SSM then gets its whole delivery timeout', async () => {
  const seconds: number[] = [];
  agent.meddle = (faithful) => async (instanceId, command) =>
    command.source?.step === 'swap' && seconds.push(simulation.clock.now() / 1000) <= 2
      ? { stdout: '', stderr: '', staysPending: true }
      : faithful(instanceId, command);
  expectUpgraded(await upgrade(shapeOf('single', { workers: 0 })));
  expect(seconds.length).toBeGreaterThan(3);
  const [first, second, third] = seconds;
  expect(second - first).toBeGreaterThan(15);
  expect(second - first).toBeLessThan(60);
  expect(third - second).toBeGreaterThan(75);
});

it('a plan of many nodes counts each examined node as progress, although others keep losing their commands', async () => {
  const { world } = await begin({
    controlPlanes: 1,
    workers: 30,
    spareReplicas: 20,
    settings: withPool({ strategy: 'in-place' }),
  });
  // One more node can be reached every 40 s, so the whole takes longer than the step may go without progress.
  const since = simulation.clock.now();
  const isReachable = (id: string) =>
    simulation.clock.now() - since >= 40_000 * world.machines.findIndex((each) => each.id === id);
  agent.meddle = (faithful) => async (instanceId, command) =>
    command.source?.step === 'examine' && !isReachable(instanceId)
      ? { stdout: '', stderr: '', staysPending: true }
      : faithful(instanceId, command);
  const { run } = await ask({ to: TO, planOnly: true });
  expect(run.state, run.outcome?.message).toBe('planned');
  expect(Date.parse(run.endedAt ?? '') - Date.parse(run.createdAt)).toBeGreaterThan(900_000);
});
