import { z } from 'zod';
import { FINISH } from '../../model/route.ts';
import { fenceAfter, hasEnded, type Run } from '../../model/run.ts';
import { describeStep } from '../../model/steps.ts';
import { wayBack } from '../../model/way-back.ts';
import { ownRun } from '../../stage/ownership.ts';
import { progressOf, StageInput } from '../../stage/progress.ts';
import type { Runs } from '../../store/runs.ts';

const Caught = z.object({ Error: z.string().optional(), Cause: z.string().optional() });
export const RollbackInput = StageInput.extend({ state: StageInput.shape.state.extend({ caught: Caught.optional() }) });

const HALTED =
  'Going back failed too, so a person is needed. Auto Scaling stays suspended, so that it terminates no node meanwhile.';

async function turnBack(runs: Runs, run: Run, errors: string[]) {
  const records = runs.recordsOf(run.id);
  const [steps, nodes, swaps] = await Promise.all([
    records.list('step', 'forward'),
    records.list('node'),
    records.list('swap'),
  ]);
  const finished = steps.filter(({ index }) => index < run.position.index).map(({ step }) => step);
  const { steps: back, ...outcome } = wayBack({ failed: run.position.step, finished, nodes, swaps });
  await records.putSteps('back', back, 0);
  const position = { direction: 'back', index: 0, step: back[0] ?? FINISH, since: new Date().toISOString() } as const;
  // The higher fence has each node refuse any forward command that is still on its way.
  return runs.update(run, { errors, outcome, position, fence: fenceAfter(run.fence) });
}

/** Called when a step has failed: records why, and sets the run on its way back. Going back is never tried twice. */
export async function decideWayBack(runs: Runs, input: z.infer<typeof RollbackInput>) {
  const run = await ownRun(runs, input);
  const { step, direction, index, error } = run.position;
  // An earlier call has turned the run already, and its answer was lost.
  const decided = direction !== input.state.direction || step.kind === 'finish';
  if (hasEnded(run) || decided) return progressOf(run);

  const { Error: name, Cause: cause } = input.state.caught ?? {};
  const why = error ?? `${name}: ${cause?.slice(0, 2000)}`;
  const errors = [...run.errors, `${describeStep(step, direction)} failed. ${why}`];
  if (direction === 'forward') return progressOf(await turnBack(runs, run, errors));

  const position = { direction, index: index + 1, step: FINISH, since: new Date().toISOString() };
  return progressOf(await runs.update(run, { errors, position, outcome: { state: 'halted', message: HALTED } }));
}
