import * as z from 'zod';
import { subjectOf } from '../../core/procedures/steps.ts';
import { type Position, type Run, secondsWithoutProgress } from '../../core/run/run.ts';

/** What every stage is called with. `execution` comes from Step Functions' own context, and so cannot be forged. */
export const StageInput = z.object({
  execution: z.string(),
  state: z.object({ runId: z.string(), leg: z.int(), index: z.int() }),
});
export type StageInput = z.infer<typeof StageInput>;

/** The pause is a twentieth of the time without progress, so that a long wait costs few calls and a short wait adds little delay. */
export const pauseSecondsAt = (position: Position) =>
  Math.min(30, Math.max(1, Math.round(secondsWithoutProgress(position) / 20)));

/** The execution's state: a copy of the run's position, for Choice states and people to read. */
export function progressOf({ id, request, to, state, position, outcome, lease }: Run) {
  return {
    runId: id,
    cluster: request.cluster,
    to,
    state,
    direction: position.direction,
    leg: position.leg,
    index: position.index,
    /** The next step, or `hand-over` once this execution has released the run. */
    next: lease?.handedOver ? 'hand-over' : position.step.kind,
    /** The node and components that the next step is about. */
    subject: subjectOf(position.step),
    waiting: position.waitingFor !== undefined,
    waitingFor: position.waitingFor ?? '',
    waitSeconds: pauseSecondsAt(position),
    message: outcome?.message ?? '',
  };
}

/** Sends the execution to "Decide how to go on", for a run that has to stop or to move to a new execution. */
export const toDecide = (run: Run) => ({ ...progressOf(run), next: 'decide', waiting: false });

export const isAt = ({ position }: Run, { state }: StageInput) =>
  position.leg === state.leg && position.index === state.index;
