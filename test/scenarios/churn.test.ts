import { expect, test } from 'vitest';
import { named, OLD, startRig, UPGRADED } from './rig.ts';

const { upgradeWith } = await startRig();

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
  expect(message).toMatch(/A health gate has been red .* w4 is not Ready, and 1 more/);
  expect({ state, controlPlane: after.controlPlane }).toEqual({
    state: 'rolled-back',
    controlPlane: { cp1: OLD, cp2: OLD, cp3: OLD },
  });
});
