/** Runs the scenarios that launch and terminate instances against an AWS that lags far more than it usually does. */
import { deepStrictEqual } from 'node:assert';
import type { Delays } from '../../local/cloud/lag.ts';
import { SCENARIOS, type Scenario } from '../../local/simulator/scenarios.ts';
import { OFFLINE } from '../offline.ts';
import { startTrials } from './trial.ts';

Object.assign(process.env, OFFLINE);

const SLOW = { newInstance: 90, loadBalancing: 10, attaching: 30, registering: 60, draining: 300 };
/** Either service may be the one that is ahead. */
const LAGS: Delays[] = [
  { ...SLOW, ec2: 40, autoScaling: 5 },
  { ...SLOW, ec2: 5, autoScaling: 25 },
];
const NAMES = ['window', 'no-surge', 'wrong-ami', 'replace-control-plane', 'scale-down-first', 'failed-join'] as const;
const wanted = process.argv.slice(2);

const { simulation, begin } = await startTrials();

for (const delays of LAGS) {
  for (const name of NAMES.filter((each) => wanted.length === 0 || wanted.includes(each))) {
    const { shape, request, endsAs }: Scenario = SCENARIOS[name];
    const workers = name === 'window' ? 6 : 2;
    const trial = await begin({ ...shape, workers, spareReplicas: workers }, request);
    Object.assign(trial.world.cloud.delays, delays);
    await trial.start();
    const { state, message, before, after } = await trial.end();
    const sizes = ({ groups }: typeof after) => groups.map(({ size, suspended }) => ({ size, suspended }));
    deepStrictEqual([state, after.broken, sizes(after), message], [endsAs, [], sizes(before), message]);
    console.log(`${name}: ${state}, with EC2 ${delays.ec2} s and Auto Scaling ${delays.autoScaling} s behind`);
  }
}
await simulation.close();
process.exit();
