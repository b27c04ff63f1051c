import { createServer } from 'node:http';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { type Connection, connect } from '../../cli/deployment.ts';
import { runIdOf, UPGRADE_REQUESTED } from '../../core/api/request.ts';
import { SCENARIOS, type Scenario } from '../../local/simulator/scenarios.ts';
import { SIMULATED, TO } from '../../local/simulator/shape.ts';
import { type Simulation, startSimulation } from '../../local/simulator/simulation.ts';
import { onLoopback } from '../unit/loopback.ts';
import { type Deployed, deploy } from './cloudformation.ts';
import { embeddedTasks } from './embedded-engine.ts';
import { Gateway } from './gateway.ts';
import { serveLambdaTasks } from './lambda-tasks.ts';
import { motoEngine } from './moto-engine.ts';
import { type Moto, startMoto } from './server.ts';

const gateway = new Gateway();
const started: { close(): Promise<unknown> }[] = [gateway];
let moto: Moto;
let simulation: Simulation;
let connection: Connection;
let deployed: Deployed;
let engine: Awaited<ReturnType<typeof motoEngine>>;

beforeAll(async () => {
  const lambda = createServer();
  const lambdaEndpoint = await onLoopback(lambda);
  started.unshift(lambdaEndpoint);
  moto = await startMoto(SIMULATED, Number(new URL(lambdaEndpoint.url).port));
  started.unshift(moto);
  simulation = await startSimulation({ controlPlanes: 1, workers: 1 }, { gateway: gateway.before });
  started.push(simulation);
  connection = await connect(SIMULATED, simulation.config);
  deployed = await deploy(moto, simulation.assembly);
  lambda.on('request', serveLambdaTasks(simulation, deployed));
  engine = await motoEngine(moto, deployed);
});
afterAll(async () => {
  for (const each of started) await each.close();
});

/** Asks for the upgrade of a fresh cluster, through the queue and the dispatcher. */
async function request({ shape }: Scenario, id: string) {
  simulation.reset({ ...shape, workers: 1 });
  await simulation.clock.skip(1);
  await connection.send({ id, 'detail-type': UPGRADE_REQUESTED, detail: { cluster: SIMULATED.name, to: TO } });
}

async function outcomeOf(id: string) {
  await vi.waitUntil(() => !simulation.isBusy(0), 30_000);
  const run = await connection.runs.find(runIdOf(SIMULATED.name, id));
  return { state: run?.state, broken: [...simulation.world().invariants.broken] };
}

/** How often a step is called again while it waits is a matter of timing. */
const collapsed = <T>(names: T[]) => names.filter((name, index) => name !== names[index - 1]);

it("moto's CloudFormation creates every resource of a type that it knows", () => {
  expect(deployed.status).toBe('CREATE_COMPLETE');
  const leftOut = deployed.resources.filter(({ physicalId }) => physicalId === undefined);
  expect(new Set(leftOut.map(({ type }) => type))).toEqual(
    new Set(
      [
        'S3::BucketPolicy',
        'SQS::QueuePolicy',
        'SNS::TopicPolicy',
        'CloudWatch::Alarm',
        'Lambda::Url',
        'SecretsManager::Secret',
      ].map((type) => `AWS::${type}`),
    ),
  );
});

it.each([
  ['upgrade', { status: 'SUCCEEDED', error: undefined }],
  ['rollback', { status: 'FAILED', error: 'Rolled back' }],
] as const)('moto runs the %s scenario through the same stages as the embedded engine', async (name, ending) => {
  const scenario = SCENARIOS[name];
  const outcome = { state: scenario.endsAs, broken: [] };

  gateway.stepFunctions = undefined;
  const expected = await embeddedTasks(() => request(scenario, `embedded-${name}`));
  expect(await outcomeOf(`embedded-${name}`)).toEqual(outcome);
  expect(expected).not.toEqual([]);

  await engine.renew();
  gateway.stepFunctions = moto.config.endpoint;
  await request(scenario, `moto-${name}`);
  const { tasks, ...execution } = await engine.ended();
  expect(await outcomeOf(`moto-${name}`)).toEqual(outcome);
  expect(execution).toEqual(ending);
  expect(collapsed(tasks)).toEqual(collapsed(expected));
});
