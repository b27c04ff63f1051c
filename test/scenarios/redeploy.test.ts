import { StateMachine } from 'aws-local-stepfunctions';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { STEPS } from '../../core/procedures/steps.ts';
import { leaseFor } from '../../core/run/lease.ts';
import { decide } from '../../lambdas/intake/decide/decide.ts';
import { inMemoryTable } from '../unit/store/in-memory-table.ts';
import promised from './promised.json' with { type: 'json' };
import { expectUpgraded, shapeOf, startRig } from './rig.ts';

vi.mock('aws-local-stepfunctions', { spy: true });
const engine = await vi.importActual<typeof import('aws-local-stepfunctions')>('aws-local-stepfunctions');

const { begin, simulation, sfn } = await startRig();
const { template } = simulation;
const table = await inMemoryTable();

/** The next executions have a definition from before there was a step `suspend-scaling`. */
function beginOutdated(executions: number) {
  for (let count = 0; count < executions; count++) {
    // biome-ignore lint/complexity/useArrowFunction: it is called with new
    vi.mocked(StateMachine).mockImplementationOnce(function (definition) {
      const text = JSON.stringify(definition).replaceAll('"StringEquals":"suspend-scaling"', '"StringEquals":"other"');
      return new engine.StateMachine(JSON.parse(text));
    });
  }
}

it('a run whose definition is older than its next step goes on in a new execution', async () => {
  const trial = await begin(shapeOf('single'));
  // The second stands for one that begins after the functions were updated, and before the state machine is.
  beginOutdated(2);
  await trial.start();
  expectUpgraded(await trial.end());
  const { executions = [] } = await sfn.listExecutions({ stateMachineArn: '' });
  expect(executions.map(({ status }) => status).slice(0, 2)).toEqual(['SUCCEEDED', 'SUCCEEDED']);
  expect(executions).toHaveLength(3);
});

it('a step that no definition has had for ten minutes is not handed over for ever', async () => {
  const { runs, createRun } = table;
  const created = await createRun();
  const since = new Date(Date.now() - 601_000).toISOString();
  const position = { ...created.position, since };
  const { id } = await runs.update(created, { state: 'running', lease: leaseFor('old'), position });
  const state = { runId: id, leg: position.leg, index: position.index };
  expect(await decide(runs, { execution: 'old', state, isOutdated: true })).toMatchObject({ next: position.step.kind });
});

/** Add to promised.json freely. To change or remove a line of it breaks a run that is under way, or loses its data. */
describe('a deployment', () => {
  it('replaces nothing that holds data, or that an execution or a person knows by name', () => {
    for (const [type, ids] of Object.entries(promised.logicalIds))
      expect(template.all(type, z.object({})).map(({ id }) => id)).toEqual(expect.arrayContaining(ids));
  });

  it('leaves each kind of step with the function that older definitions call for it', () => {
    const stages = Object.fromEntries(Object.entries(STEPS).map(([kind, { stage }]) => [kind, stage]));
    expect(stages).toMatchObject(promised.stages);
  });

  it('updates documents in place, to ones that the functions of a minute ago can still send', () => {
    const Parameters = z.record(z.string(), z.object({ default: z.string().optional() }));
    const documents = template.all(
      'AWS::SSM::Document',
      z.object({ Name: z.string(), UpdateMethod: z.string(), Content: z.object({ parameters: Parameters }) }),
    );
    for (const [name, sent] of Object.entries(promised.parameters)) {
      const document = documents.find(({ Name }) => Name === name);
      const parameters = Object.entries(document?.Content.parameters ?? {});
      const required = parameters.filter(([, each]) => each.default === undefined).map(([key]) => key);
      expect(document?.UpdateMethod, name).toBe('NewVersion');
      expect(Object.keys(document?.Content.parameters ?? {}), name).toEqual(expect.arrayContaining(sent.split(' ')));
      expect(sent.split(' '), name).toEqual(expect.arrayContaining(required));
    }
  });
});
