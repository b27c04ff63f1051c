import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { CALLS_PER_EXECUTION } from '../../core/run/lease.ts';
import { holdsCluster } from '../../core/run/run.ts';
import { SIMULATED } from '../../local/simulator/shape.ts';
import { FAULTS, type Fault } from '../sweep/saboteur.ts';
import { expectUpgraded, OLD, shapeOf, startRig, UPGRADED } from './rig.ts';

const { upgradeWith, begin, saboteur, simulation, sfn, connection } = await startRig();
const { runs } = connection;

const stageArn = (stage: string) =>
  simulation.template
    .all('AWS::Lambda::Function', z.object({ Description: z.string() }))
    .find(({ Description }) => Description === `replank: ${stage}`)?.arn ?? '';

describe('an execution that is stopped', () => {
  it('has its node taken back, is refused on a Redrive, and leaves the run for a resume', async () => {
    let execution: string | undefined;
    const trial = await upgradeWith(shapeOf('upgrade'), /upgrade-etcd cp3: SendCommand swap/, async ({ stop }) => {
      execution = await stop();
    });
    expect(trial).toMatchObject({
      state: 'parked',
      message: expect.stringContaining('lost its execution'),
      after: { ...trial.before, controlPlane: { cp1: OLD, cp2: UPGRADED, cp3: OLD } },
    });
    const redriven = { execution, state: { runId: trial.runId, leg: 0, index: 18 } };
    await expect(simulation.invoke(stageArn('manifest-swap'), redriven)).rejects.toMatchObject({ name: 'Refused' });

    await trial.order('resume');
    expectUpgraded(await trial.end());
  });

  it('keeps its run for as long as its function is at work, which the scheduled sweep then outwaits', async () => {
    const trial = await upgradeWith(
      shapeOf('upgrade'),
      /leave-balancer cp2: SendCommand start-forwarding/,
      async ({ stop, current, order }) => {
        const execution = await stop();
        await order('pause');
        expect((await current()).lease?.execution).toBe(execution);
      },
    );
    expect(trial).toMatchObject({ state: 'parked', after: trial.before });
  });

  it('three times at one step halts the run', async () => {
    const trial = await begin(shapeOf('single'));
    saboteur.meanwhile = (step, effect) =>
      step.includes('forward commit') && effect === 'PutItem sent' && trial.stop().then(simulation.killFunctions);
    await trial.start();
    expect(await trial.end()).toMatchObject({
      state: 'halted',
      message: expect.stringContaining('3 executions were lost at Upload'),
    });
  });
});

it('a forged input neither takes a run from its execution nor wakes one that is parked', async () => {
  const stateMachineArn = (await sfn.listStateMachines({})).stateMachines?.[0]?.stateMachineArn;
  async function forge(input: object) {
    const { executionArn } = await sfn.startExecution({ stateMachineArn, input: JSON.stringify(input) });
    await expect
      .poll(async () => (await sfn.describeExecution({ executionArn })).status, { timeout: 30_000 })
      .toBe('FAILED');
    return (await sfn.describeExecution({ executionArn })).cause;
  }
  const causes: unknown[] = [];
  const trial = await upgradeWith(shapeOf('single'), /snapshot: SendCommand/, async ({ runId, order }) => {
    causes.push(await forge({ cluster: SIMULATED.name, continueRun: runId }));
    causes.push(await forge({ cluster: SIMULATED.name, continueRun: runId, next: 'commit', index: 14 }));
    await order('pause');
  });
  causes.push(await forge({ cluster: SIMULATED.name, continueRun: trial.runId }));
  expect(causes).toEqual(
    [/is running, and is not waiting/, /malformed/, /is parked, and is not waiting/].map((text) =>
      expect.stringMatching(text),
    ),
  );
  expect(await trial.end()).toMatchObject({ state: 'parked', after: trial.before });
});

it('an execution whose history is filling up hands over between nodes, and the run goes on', async () => {
  let first: string | undefined;
  const trial = await upgradeWith(shapeOf('single'), /stop-api-server cp1: PutItem run/, async ({ current }) => {
    const run = await current();
    first = run.lease?.execution;
    await runs.update(run, { lease: run.lease && { ...run.lease, calls: CALLS_PER_EXECUTION } });
  });
  expectUpgraded(trial);
  const { status, output = '' } = await sfn.describeExecution({ executionArn: first });
  expect([status, JSON.parse(output)]).toMatchObject(['SUCCEEDED', { next: 'hand-over', subject: '' }]);
  expect(trial.run.lease?.execution).not.toBe(first);
});

describe('a seeded mix of faults, stops and orders', () => {
  const anyEvent = fc.oneof(fc.constantFrom(...FAULTS), fc.constantFrom('pause', 'stop', 'stop', 'resume'));
  const anyMix = fc
    .record({
      controlPlanes: fc.constantFrom(1, 3),
      quiet: fc.nat(40),
      events: fc.array(fc.tuple(fc.nat(8), anyEvent), { minLength: 4, maxLength: 7 }),
      aborts: fc.boolean(),
    })
    .map(({ controlPlanes, quiet, events, aborts }) => ({
      controlPlanes,
      /** Each comes so many effects after the one before. */
      events: [[quiet * (controlPlanes > 1 ? 3 : 1), 'stop'], ...events, ...(aborts ? [[5, 'abort']] : [])] as [
        number,
        Fault | 'stop' | 'pause' | 'resume' | 'abort',
      ][],
    }));
  const runCount = process.env.REPLANK_SWEEP === 'all' ? 30 : 3;

  it.for(fc.sample(fc.noBias(anyMix), { seed: 20_261_225, numRuns: runCount }))(
    'breaks nothing, and can be finished: %j',
    async ({ controlPlanes, events }) => {
      const trial = await begin(shapeOf('upgrade', { controlPlanes }));
      const coming = events.map(([gap, what]) => ({ gap, what }));
      const faults: Fault[] = [];
      let isActing = false;
      saboteur.choose = () => faults.shift();
      saboteur.meanwhile = async (_, effect) => {
        const [next] = coming;
        // An order that waited on the dispatcher's own effect would wait for ever.
        if (
          !next ||
          isActing ||
          !/^(SendCommand|PutItem (step|node|swap|command)|POST|PATCH|\w+Targets|\w+Instances?)/.test(effect) ||
          next.gap-- > 0
        )
          return;
        coming.shift();
        isActing = true;
        if (next.what === 'stop') await trial.stop();
        else if (next.what === 'pause' || next.what === 'resume' || next.what === 'abort') await trial.order(next.what);
        else faults.push(next.what);
        isActing = false;
      };
      await trial.start();

      let end = await trial.end();
      while (holdsCluster(end.run)) {
        expect({ state: end.state, errors: end.run.errors, broken: end.after.broken }).toEqual({
          state: 'parked',
          errors: [],
          broken: [],
        });
        await trial.order('resume');
        end = await trial.end();
      }
      expect(events.length - coming.length).toBeGreaterThanOrEqual(4);
      if (end.state !== 'aborted') return expectUpgraded(end);
      const { broken, targets, groups, nodes, controlPlane } = end.after;
      expect({ broken, targets, suspended: groups.flatMap((group) => group.suspended) }).toEqual({
        broken: [],
        targets: controlPlanes,
        suspended: [],
      });
      expect(JSON.stringify([nodes, controlPlane])).not.toMatch(/cordoned|not Ready|down/);
    },
  );
});
