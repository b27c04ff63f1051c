import { setTimeout as sleep } from 'node:timers/promises';
import { lambda, logger } from '../aws/lambda.ts';
import { NotYet, Refused, StepFailed } from '../model/errors.ts';
import type { NodeRecord } from '../model/records.ts';
import { hasEnded, type Position, type Run } from '../model/run.ts';
import { type Direction, describeStep, type KindOf, type Step, type StepStage, timeoutOf } from '../model/steps.ts';
import { type Records, stepKey } from '../store/records.ts';
import type { Runs } from '../store/runs.ts';
import { deployedRuns, ownRun } from './ownership.ts';
import { progressOf, StageInput } from './progress.ts';

export interface StepContext {
  run: Run;
  step: Step;
  direction: Direction;
  records: Records;
  runs: Runs;
}

export type StepResult =
  | { status: 'done'; note?: string; outcome?: Run['outcome'] }
  | { status: 'waiting'; reason: string; progress?: number };
export const done = (note?: string): StepResult => ({ status: 'done', note });
/** A step that reports `progress` times out only when that number has stopped rising. */
export const waiting = (reason: string, progress?: number): StepResult => ({ status: 'waiting', reason, progress });

/** Does a bounded part of a step. It is called again while it waits, and may be cut off or repeated at any point. */
export type StepFunction = (context: StepContext) => Promise<StepResult>;

/** How long one invocation keeps looking before it hands the waiting to the state machine. */
const WATCH_MS = 20_000;

export const nodeOf = ({ records, step }: StepContext): Promise<NodeRecord> =>
  records.get('node', step.node?.instanceId);

async function advance({ run, runs, records }: StepContext, { note, outcome }: StepResult & { status: 'done' }) {
  const { direction, index, step, since } = run.position;
  const now = new Date().toISOString();
  const seconds = (Date.parse(now) - Date.parse(since)) / 1000;
  logger.info(`Done: ${describeStep(step, direction)}`, { seconds, note });
  await records.put('step', stepKey(direction, index), { step, index, seconds, note });
  if (step.kind === 'finish') {
    const position = { direction, index, step, since };
    return runs.update(run, { state: outcome?.state ?? 'halted', outcome, position, endedAt: now });
  }
  const next = await records.get('step', stepKey(direction, index + 1));
  return runs.update(run, { outcome: outcome ?? run.outcome, position: { direction, ...next, since: now } });
}

function stillWaiting(position: Position, { reason, progress = 0 }: StepResult & { status: 'waiting' }): Position {
  const hasAdvanced = progress > (position.advanced?.to ?? 0);
  const advanced = hasAdvanced ? { to: progress, at: new Date().toISOString() } : position.advanced;
  return { ...position, waitingFor: reason, advanced };
}

async function attempt(work: StepFunction, context: StepContext): Promise<StepResult> {
  const { run, step, runs } = context;
  try {
    const result = await work(context).catch((error: unknown) => {
      if (error instanceof NotYet) return waiting(error.message);
      throw error;
    });
    const limit = timeoutOf(step.kind, run.settings);
    const since = Date.parse(run.position.advanced?.at ?? run.position.since);
    if (result.status === 'waiting' && Date.now() - since > limit * 1000) {
      throw new StepFailed(`Timed out after ${limit} s: ${result.reason}`);
    }
    return result;
  } catch (error) {
    // Stored, since what a Catch is given differs between engines and may be cut.
    if (error instanceof StepFailed) await runs.update(run, { position: { ...run.position, error: error.message } });
    throw error;
  }
}

/**
 * Does the step that the table says the run is at, and no other. If the execution expects another, an earlier
 * invocation finished and its answer was lost: the position is simply reported again.
 */
export async function perform(steps: Partial<Record<Step['kind'], StepFunction>>, runs: Runs, input: StageInput) {
  let run = await ownRun(runs, input);
  const { step, direction, error } = run.position;
  const work = steps[step.kind];
  if (hasEnded(run) && step.kind !== 'finish') throw new Refused(`Run ${run.id} is ${run.state}.`);
  if (hasEnded(run) || !work || run.position.index !== input.state.index || direction !== input.state.direction) {
    return progressOf(run);
  }
  if (error) throw new StepFailed(error);

  const until = Date.now() + WATCH_MS;
  for (;;) {
    const context = { run, step, direction, runs, records: runs.recordsOf(run.id) };
    const result = await attempt(work, context);
    if (result.status === 'done') return progressOf(await advance(context, result));
    // Written even when it has not changed: the write fails if the run has been taken from this execution.
    run = await runs.update(run, { position: stillWaiting(run.position, result) });
    if (Date.now() >= until) return progressOf(run);
    await sleep(1000);
  }
}

/** The handler of a stage, from a function for each kind of step that it does. */
export const stage = <S extends StepStage>(steps: Record<KindOf<S>, StepFunction>) =>
  lambda(StageInput, (input) => perform(steps, deployedRuns(), input));
