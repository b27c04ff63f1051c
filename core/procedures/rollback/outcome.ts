/** How a run that stops early ends. */
import type { FinalState } from '../../api/state-changes.ts';
import { swapsManifests } from '../phases.ts';
import { FINISH, RESTORE_SCALING, type Step } from '../steps.ts';
import type { RunProgress } from './progress.ts';

/** The steps that undo some of a run's work, and how the run ends if they all succeed. */
export interface RollbackPlan {
  state: FinalState;
  message: string;
  steps: Step[];
}

export const STILL_HALTED = 'The cluster has not been seen healthy since the run halted.';
export const STOPPED_BETWEEN_NODES = 'No node is left half changed. Those that were finished stay upgraded.';

export const halt = (message: string): RollbackPlan => ({
  state: 'halted',
  message: `${message} Auto Scaling stays suspended, so that it terminates no node meanwhile.`,
  steps: [FINISH],
});

/** Any end but a halt also resumes Auto Scaling. */
export const endAs = (state: FinalState, message: string, steps: Step[] = []): RollbackPlan => ({
  state,
  message,
  steps: [...steps, RESTORE_SCALING, FINISH],
});

/** An earlier hop is not undone. The cluster is then not as the run found it, so a run that had work left parks. */
export function rolledBack(
  { reached, hadSucceeded }: RunProgress,
  steps: Step[],
  message = 'Every node that was touched is back as it was, and healthy.',
) {
  if (!reached) return endAs('rolled-back', message, steps);
  const partly = `Every node that this hop touched is back, and healthy. The cluster stays at ${reached}.`;
  return endAs(hadSucceeded ? 'rolled-back' : 'parked', partly, steps);
}

/** A run that parked has resumed Auto Scaling's health checks, which would replace a node whose API server is stopped. */
export const withScalingSuspended = (steps: Step[], { currentStep }: RunProgress): Step[] =>
  steps.length === 0 || swapsManifests(currentStep?.phase)
    ? steps
    : [{ kind: 'suspend-scaling', phase: 'prepare' }, ...steps];
