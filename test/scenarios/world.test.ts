import { expect, it } from 'vitest';
import { playSeed } from '../sweep/world/seed.ts';
import { startRig } from './rig.ts';

const rig = await startRig();

// `npm run test:sweep` plays 500. Seed 356 fails if Auto Scaling is resumed unchecked, 56 if an outage goes unanswered,
// and 322 and 32 if edits are not merged.
it.each([356, 56, 322, 32])('a world that changes as seed %i has it breaks no rule', async (seed) => {
  const { story, broken } = await playSeed(rig, rig.saboteur, seed);
  expect(broken, story).toEqual([]);
});
