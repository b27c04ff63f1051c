/** Upgrades five control-plane nodes and 200 workers in place, on ten seeds of a Run Command that is slow, throttles and loses commands. */
import { deepStrictEqual } from 'node:assert';
import { withPool } from '../../local/simulator/shape.ts';
import { OFFLINE } from '../offline.ts';
import { startTrials } from './trial.ts';

Object.assign(process.env, OFFLINE);

const [first = 1, last = 10] = process.argv.slice(2).map(Number);
const { simulation, upgrade } = await startTrials();
const settings = withPool({ strategy: 'in-place', maxUnavailable: '10%' });

for (let seed = first; seed <= last; seed++) {
  const shape = { controlPlanes: 5, workers: 200, spareReplicas: 60, seed, settings };
  const { state, message, after, world } = await upgrade(shape);
  deepStrictEqual([state, after.broken, message], ['succeeded', [], message]);
  console.log(
    `Seed ${seed}: ${state}, with ${world.delivery.sent} commands, ${world.delivery.lost} of them lost, and ${world.throttle.refused} calls refused`,
  );
}
await simulation.close();
process.exit();
