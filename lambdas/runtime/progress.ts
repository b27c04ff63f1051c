import * as z from 'zod';
import { type Direction, type StepKind, subjectOf } from '../../core/procedures/steps.ts';
import { type Position, type Run, secondsWithoutProgress } from '../../core/run/run.ts';

/** What every stage is called with. `execution` comes from Step Functions' own context, and so cannot be forged. */
export const StageInput = z.object({
  execution: z.string(),
  state: z.object({ runId: z.string(), leg: z.int(), index: z.int() }),
});
export type StageInput = z.infer<typeof StageInput>;

/** The execution's state: a copy of the run's position, for Choice states and people to read. */
export interface Progress {
  runId: string;
  cluster: string;
  to: string;
  state: Run['state'];
  direction: Direction;
  leg: number;
  index: number;
  /** The next step. It is `decide` if the run has to stop or to move to a new execution, and `hand-over` once this execution has released the run. */
  next: StepKind | 'decide' | 'hand-over';
  /** The node and components that the next step is about. */
  subject: string;
  waiting: boolean;
  waitingFor: string;
  waitSeconds: number;
  message: string;
}

/** The pause is a twentieth of the time without progress, so that a long wait costs few calls and a short wait adds little delay. */
export const pauseSecondsAt = (position: Position) =>
  Math.min(30, Math.max(1, Math.round(secondsWithoutProgress(position) / 20)));

export function progressOf({ id, request, to, state, position, outcome, lease }: Run): Progress {
  return {
    runId: id,
    cluster: request.cluster,
    to,
    state,
    direction: position.direction,
    leg: position.leg,
    index: position.index,
    next: lease?.handedOver ? 'hand-over' : position.step.kind,
    subject: subjectOf(position.step),
    waiting: position.waitingFor !== undefined,
    waitingFor: position.waitingFor ?? '',
    waitSeconds: pauseSecondsAt(position),
    message: outcome?.message ?? '',
  };
}

export const toDecide = (run: Run): Progress => ({ ...progressOf(run), next: 'decide', waiting: false });

export const isAt = ({ position }: Run, { state }: StageInput) =>
  position.leg === state.leg && position.index === state.index;
