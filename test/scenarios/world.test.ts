import { expect, it } from 'vitest';
import { playSeed } from '../sweep/world/seed.ts';
import { startRig } from './rig.ts';

const rig = await startRig();

// `npm run test:sweep` plays 500. Of these, one fails for each of the three rules if replank stops keeping it.
it.each([1, 2, 3, 4, 5])('a world that changes as seed %i has it breaks no rule', async (seed) => {
  const { story, broken } = await playSeed(rig, rig.saboteur, seed);
  expect(broken, story).toEqual([]);
});
