import * as z from 'zod';
import { restartsRun } from '../../../core/api/operator-actions.ts';
import { isHandOverDue, isNeedlessResume, stopDue } from '../../../core/procedures/stopping.ts';
import { isOutageCheckDue } from '../../../core/run/outage.ts';
import { hasEnded, secondsAt } from '../../../core/run/run.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { ownRun } from '../../runtime/ownership.ts';
import { isAt, progressOf, StageInput } from '../../runtime/progress.ts';
import { afterFailure, isAborting } from './failure.ts';
import { checkForOutage } from './recovery.ts';
import { afterOperatorAction, afterStop } from './segments.ts';

const Caught = z.object({ Error: z.string().optional(), Cause: z.string().optional() });
export const DecisionInput = StageInput.extend({
  state: StageInput.shape.state.extend({ caught: Caught.optional() }),
  /** The execution's definition has no state for the run's step. */
  isOutdated: z.boolean().optional(),
});
type DecisionInput = z.infer<typeof DecisionInput>;

/** A deployment updates the state machine just after the functions. If no definition has the step after this long, none ever will. */
const DEPLOYMENT_SECONDS = 600;

async function runAfterDecision(runs: Runs, input: DecisionInput) {
  const { run, lease } = await ownRun(runs, input);
  const records = runs.recordsOf(run.id);
  const action = await records.pendingAction(run);
  if (hasEnded(run)) return restartsRun(action, run) ? afterOperatorAction(runs, run, action) : run;
  if (lease.handedOver) return run;
  const handOver = () => runs.update(run, { lease: { ...lease, handedOver: true } });
  if (input.isOutdated) return secondsAt(run.position) < DEPLOYMENT_SECONDS ? handOver() : run;

  // An error from a step that the run has left was either handled already, or was only a lost answer.
  const caught = isAt(run, input) ? input.state.caught : undefined;
  const error = run.position.error ?? (caught && `${caught.Error}: ${caught.Cause?.slice(0, 2000)}`);
  if (error) return afterFailure(runs, run, error);

  const stop = stopDue(run, action);
  if (stop) return afterStop(runs, run, stop, ['pause', 'abort', 'rollback'].includes(stop) ? action : undefined);
  if (isNeedlessResume(action, run)) return runs.update(run, { obeyed: action.id });
  if (isHandOverDue(run)) return handOver();
  if (!isOutageCheckDue(run)) return run;
  const { outage, position } = await checkForOutage(records, run, await isAborting(records, run));
  return outage
    ? afterFailure(runs, run, outage)
    : runs.update(run, { position, lease: { ...lease, calls: lease.calls + 1 } });
}

/**
 * The only place where a run gets a new list of steps, or is released to a new execution: after a failure, on an operator
 * action, or when a new execution takes the run over. If there is no reason to, it only reports the run's position.
 */
export const decide = (runs: Runs, input: DecisionInput) => runAfterDecision(runs, input).then(progressOf);
