/** Upgrades more workers than one execution's history has room for, and says how long the longest history grew. */
import { deepStrictEqual, ok } from 'node:assert';
import { OFFLINE } from '../offline.ts';
import { startTrials } from './trial.ts';

Object.assign(process.env, OFFLINE);

const WORKERS = 300;
const HISTORY_LIMIT = 25_000;

const { simulation, sfn, upgrade } = await startTrials();
const { state, message, after } = await upgrade({ controlPlanes: 3, workers: WORKERS });
deepStrictEqual({ state, broken: after.broken }, { state: 'succeeded', broken: [] }, message);

const { executions = [] } = await sfn.listExecutions({ stateMachineArn: 'any' });
console.log(
  `${WORKERS} workers: ${executions.length} executions, the longest of ${simulation.longestHistory()} events`,
);
ok(executions.length > 1 && simulation.longestHistory() < HISTORY_LIMIT / 2);
await simulation.close();
process.exit();
