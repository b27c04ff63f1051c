import { setTimeout as sleep } from 'node:timers/promises';
import { maskText } from '../../core/policy/masking.ts';
import { canPauseBetween, PHASES } from '../../core/procedures/phases.ts';
import { describeStep, type KindOf, type Step, type StepStage, timeoutOf } from '../../core/procedures/steps.ts';
import { isHandOverDue, isNeedlessResume, stopDue } from '../../core/procedures/stopping.ts';
import { messageOf, NotYet, Refused, StepFailed, timedOut } from '../../core/run/errors.ts';
import { type Lease, markBusy, markIdle } from '../../core/run/lease.ts';
import { isOutageCheckDue } from '../../core/run/outage.ts';
import {
  hasEnded,
  type Position,
  type Run,
  secondsAt,
  secondsWithoutProgress,
  withPointOfNoReturn,
} from '../../core/run/run.ts';
import { stepKey } from '../clients/store/records.ts';
import type { Runs } from '../clients/store/runs.ts';
import { lambda, logger } from './lambda.ts';
import { deployedRuns, ownRun } from './ownership.ts';
import { isAt, pauseSecondsAt, progressOf, StageInput, toDecide } from './progress.ts';
import { type Done, type StepContext, type StepFunction, type Waiting, waiting } from './step.ts';

/** How long one invocation keeps polling before it leaves the waiting to a Wait state. */
const WATCH_MS = 20_000;

/** Why a run that has passed its point of no return cannot be rolled back. */
const NO_RETURN_REASON = "it began to change kubeadm's configuration, the add-ons or the kubelets.";

/** Whether the run has to go to "Decide how to go on" before it does any more. */
async function isDecisionDue(runs: Runs, run: Run) {
  // The dispatcher handles an operator action that arrives during the last step.
  if (run.position.step.kind === 'finish') return false;
  const action = await runs.recordsOf(run.id).pendingAction(run);
  return (
    stopDue(run, action) !== undefined || isNeedlessResume(action, run) || isHandOverDue(run) || isOutageCheckDue(run)
  );
}

/** Only an approved plan leads to a step that changes the cluster. Each stage checks that again for itself. */
const lacksApproval = ({ settings, approval, position: { direction, step } }: Run) =>
  settings.approval.required && !approval && direction === 'forward' && PHASES[step.phase].needsApproval;

function begin(runs: Runs, run: Run, lease: Lease) {
  const { step, direction, leg } = run.position;
  const isOneWay = direction === 'forward' && PHASES[step.phase].isPastNoReturn;
  return runs.update(run, {
    lease,
    position: { ...run.position, atRest: undefined },
    noReturn: isOneWay ? withPointOfNoReturn(run, 'cluster', NO_RETURN_REASON, leg) : run.noReturn,
  });
}

/** Records a step as done, and returns the change that moves the run on. */
async function advance({ run, records }: StepContext, { note, consequence }: Done): Promise<Partial<Run>> {
  const { leg, direction, index, step, since } = run.position;
  const [now, seconds] = [new Date().toISOString(), secondsAt(run.position)];
  logger.info(`Done: ${describeStep(step, direction)}`, { seconds, note });
  await records.put('step', stepKey(leg, index), { step, direction, index, startedAt: since, seconds, note });
  if (step.kind === 'finish') {
    const position = { leg, direction, index, step, since };
    const state = consequence?.outcome?.state ?? 'halted';
    return { ...consequence, state, position, endedAt: now, interrupted: undefined };
  }
  const { step: next } = await records.get('step', stepKey(leg, index + 1));
  return {
    ...consequence,
    position: { leg, direction, index: index + 1, step: next, since: now, atRest: canPauseBetween(step, next) },
  };
}

function stillWaiting(
  position: Position,
  { reason, progress = 0, atRest, awaitsLongDrain, greenSince }: Waiting,
): Position {
  const hasAdvanced = progress > (position.advanced?.to ?? 0);
  const advanced = hasAdvanced ? { to: progress, at: new Date().toISOString() } : position.advanced;
  return { ...position, waitingFor: reason, advanced, atRest, awaitsLongDrain, greenSince };
}

/** Calls a step once. What it waits for or fails with is masked, since that may quote a log and goes into the journal and events. */
async function poll(work: StepFunction, context: StepContext) {
  const { run, step } = context;
  const result = await work(context).catch((error: unknown) => {
    if (error instanceof NotYet) return waiting(error.message, error.progress);
    throw error instanceof StepFailed ? new StepFailed(maskText(error.message)) : error;
  });
  if (result.status === 'done') return result;
  const reason = maskText(result.reason);
  const limit = timeoutOf(step.kind, run.settings);
  if (secondsWithoutProgress(run.position) > limit) throw new StepFailed(timedOut(limit, reason));
  return { ...result, reason };
}

/** Polls a step until it is done or the invocation's time is up. Meanwhile the lease shows that a function is running. */
async function workAt(work: StepFunction, runs: Runs, found: Run, lease: Lease) {
  const { step, direction } = found.position;
  const until = Date.now() + WATCH_MS;
  const records = runs.recordsOf(found.id);
  let run = await begin(runs, found, lease);
  for (;;) {
    const context = { run: { ...run, attempt: step.attempt ?? run.attempt }, step, direction, runs, records };
    const result = await poll(work, context).catch(async (thrown: unknown) => {
      // The failure's message is stored, since what a Catch receives differs between engines and may be truncated.
      const error = thrown instanceof StepFailed ? messageOf(thrown) : undefined;
      await runs.update(run, { lease: markIdle(lease), position: { ...run.position, error } });
      throw thrown;
    });
    if (result.status === 'done')
      return runs.update(run, { ...(await advance(context, result)), lease: markIdle(lease) });
    const position = stillWaiting(run.position, result);
    const pauseMs = Math.max(result.pauseSeconds ?? 0, pauseSecondsAt(position)) * 1000;
    const isOver =
      result.atRest || result.awaitsLongDrain || Date.now() + pauseMs > until || (await isDecisionDue(runs, run));
    // The position is written even if it has not changed, since the write fails if the run has been taken from this execution.
    run = await runs.update(run, { ...result.consequence, position, lease: isOver ? markIdle(lease) : lease });
    if (isOver) return run;
    await sleep(pauseMs);
  }
}

/**
 * Does the step that the table says the run is at, and no other. If the execution expects another step, an earlier
 * invocation finished and its answer was lost, so the run's position is reported again.
 */
export async function perform(steps: Partial<Record<Step['kind'], StepFunction>>, runs: Runs, input: StageInput) {
  const { run, lease } = await ownRun(runs, input);
  const { step, error } = run.position;
  const work = steps[step.kind];
  if (hasEnded(run) && step.kind !== 'finish') throw new Refused(`Run ${run.id} is ${run.state}.`);
  if (hasEnded(run) || lease.handedOver || !work || !isAt(run, input)) return progressOf(run);
  if (error) throw new StepFailed(error);
  if (lacksApproval(run)) throw new Refused(`Run ${run.id} has no approval.`);
  if (await isDecisionDue(runs, run)) return toDecide(run);
  const after = await workAt(work, runs, run, markBusy(lease));
  return (await isDecisionDue(runs, after)) ? toDecide(after) : progressOf(after);
}

/** The handler of a stage, from a function for each kind of step that it does. */
export const stage = <S extends StepStage>(steps: Record<KindOf<S>, StepFunction>) =>
  lambda(StageInput, (input) => perform(steps, deployedRuns(), input));
