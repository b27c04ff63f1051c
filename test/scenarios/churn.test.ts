import { expect, test } from 'vitest';
import { TO, withPool } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { named, OLD, startRig, UPGRADED } from './rig.ts';

const { upgradeWith, begin, blockersOf } = await startRig();
const FIVE = { controlPlanes: 1, workers: 5, spareReplicas: 4 };
const killing = (name: string) => (world: World) => {
  named(world, name).kubeletRuns = false;
};

test('a worker that is dead from the start is a warning, does not hold up kube-proxy, and is replaced', async () => {
  const trial = await begin(FIVE);
  killing('w5')(trial.world);
  trial.world.invariants.allowDisruption();
  await trial.start();
  const { state, message, after } = await trial.end();
  expect([state, Object.values(after.nodes)], message).toEqual(['succeeded', Array(6).fill(TO)]);
  expect(trial.world.proxies.counts).toEqual({ wanted: 6, updated: 6, available: 6 });
});

test('one that is to be upgraded in place blocks the plan', async () => {
  const inPlace = { ...FIVE, settings: withPool({ strategy: 'in-place' }) };
  expect(await blockersOf(inPlace, {}, killing('w5'))).toEqual([expect.stringMatching(/^node-not-ready:w5/)]);
});

const whenDying = (...workers: string[]) =>
  upgradeWith({ controlPlanes: 3, workers: 5, spareReplicas: 4 }, /swap-manifest cp3/, ({ world }) => {
    for (const name of workers) named(world, name).kubeletRuns = false;
  });

test('one worker of five that dies by itself does not stop the run', async () => {
  const { state, message, after } = await whenDying('w5');
  expect({ state, controlPlane: after.controlPlane }, message).toEqual({
    state: 'succeeded',
    controlPlane: { cp1: UPGRADED, cp2: UPGRADED, cp3: UPGRADED },
  });
});

test('two of five are a pattern, and the control plane goes back', async () => {
  const { state, message, after } = await whenDying('w4', 'w5');
  // The others are w5, and the pod of kube-proxy on each.
  expect(message).toMatch(/A health gate has been red .* w4 is not Ready, and 3 more/);
  expect({ state, controlPlane: after.controlPlane }).toEqual({
    state: 'rolled-back',
    controlPlane: { cp1: OLD, cp2: OLD, cp3: OLD },
  });
});
