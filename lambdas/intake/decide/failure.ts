/** What a run does when a step has failed. */

import { onlyIf } from '../../../core/lists.ts';
import { swapsManifests } from '../../../core/procedures/phases.ts';
import { rollbackAfterFailure, rollsBackAllNodes } from '../../../core/procedures/rollback/after-failure.ts';
import { staysAsItIs } from '../../../core/procedures/rollback/after-success.ts';
import { endAs, halt, type RollbackPlan } from '../../../core/procedures/rollback/outcome.ts';
import type { RunProgress } from '../../../core/procedures/rollback/progress.ts';
import { type Direction, describeStep, FINISH, RESTORE_SCALING, type Step } from '../../../core/procedures/steps.ts';
import { type NodeReport, noApiServerServes } from '../../../core/run/outage.ts';
import { isControlPlane } from '../../../core/run/records.ts';
import type { Run } from '../../../core/run/run.ts';
import type { Records } from '../../clients/store/records.ts';
import { readRunProgress } from '../../clients/store/run-progress.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { beginRecovery, withReports } from './recovery.ts';
import { beginSegment, hopUndone, type Segment } from './segments.ts';

type Decision = RollbackPlan & Pick<Segment, 'recoversWithout'>;

export async function isAborting(records: Records, { obeyed, position }: Run) {
  const action = await records.find('order');
  return position.direction === 'back' && action?.verb === 'abort' && action.id === obeyed;
}

/** An abort always ends its run. If one of its steps fails, it skips the remaining steps on that node and undoes the rest. */
async function restOfAbort(records: Records, { position: { leg, index, step } }: Run): Promise<Decision> {
  const left = (await records.stepsOf(leg)).filter((each) => each.index > index).map((each) => each.step);
  // A node whose components or kubelet could not be put back is not given traffic or pods again.
  const isOfSameNode = ({ node }: Step) => step.node && node?.instanceId === step.node.instanceId;
  const steps = left.filter((each) => each.kind !== 'finish' && !isOfSameNode(each));
  const message = 'Aborted on request. What failed above could not be undone, and what was upgraded stays upgraded.';
  const isClosing = step.kind === 'restore-scaling' || steps.some(({ kind }) => kind === 'restore-scaling');
  return { state: 'aborted', message, steps: [...steps, ...onlyIf(!isClosing, RESTORE_SCALING), FINISH] };
}

/** The instances that a recovery from an API outage has to skip. Returns nothing if no node is left to try it on. */
async function skippedInRecovery(records: Records, run: Run, { reports = [], swaps }: RunProgress) {
  const { recoversWithout } = (await records.currentSegment(run)) ?? {};
  const failedOn = run.position.step.node?.instanceId;
  if (recoversWithout && (!failedOn || recoversWithout.includes(failedOn))) return undefined;
  const without = recoversWithout && failedOn ? [...recoversWithout, failedOn] : [];
  const isWorthTrying = ({ instanceId, state }: NodeReport) =>
    state === 'answered' &&
    !without.includes(instanceId) &&
    swaps.some((swap) => swap.instanceId === instanceId && !swap.stays);
  return reports.some(isWorthTrying) ? without : undefined;
}

/** An API outage always leads to a rollback of the control plane. Otherwise a rollback that failed is not tried again unless an operator asks. */
async function decideAfterFailure(records: Records, run: Run): Promise<Decision> {
  const { step: currentStep, direction } = run.position;
  if (run.kind === 'rollback') return { ...staysAsItIs(run), steps: [FINISH] };
  const found = { ...(await readRunProgress(records, run)), currentStep };
  // A single control-plane node is rolled back whatever it reports, and asking it would lengthen the outage.
  if (
    direction === 'forward' &&
    found.nodes.filter(isControlPlane).length === 1 &&
    rollsBackAllNodes(found, run.onFailure)
  )
    return { ...rollbackAfterFailure(found, run.onFailure), recoversWithout: [] };

  const progress = { ...(await withReports(records, run, found)), currentStep };
  const isOutage = noApiServerServes(progress.reports);
  const recoversWithout =
    isOutage && run.onFailure === 'roll-back' && (await skippedInRecovery(records, run, progress));
  if (recoversWithout) return { ...(await beginRecovery(records, progress, recoversWithout)), recoversWithout };
  if (direction === 'back') {
    if (!(await isAborting(records, run))) return halt('Going back failed too, so a person is needed.');
    const { recoversWithout: tried } = (await records.currentSegment(run)) ?? {};
    return { ...(await restOfAbort(records, run)), recoversWithout: tried };
  }
  // Every other rollback needs the Kubernetes API.
  if (isOutage && run.onFailure === 'park' && !swapsManifests(currentStep.phase))
    return endAs(
      'parked',
      `No API server is serving. \`replank rollback ${run.request.cluster}\` puts the old manifests back.`,
    );
  return rollbackAfterFailure(progress, run.onFailure);
}

/** The step that verifies a swap is named for how it works, which does not say what went wrong. */
const describeFailedStep = (step: Step, direction: Direction) =>
  step.kind === 'wait-for-hash' && direction === 'forward'
    ? `The new ${step.components?.join(' or ')} on ${step.node?.name} did not become healthy.`
    : `${describeStep(step, direction)} failed.`;

export async function afterFailure(runs: Runs, run: Run, error: string) {
  const { step, direction } = run.position;
  const records = runs.recordsOf(run.id);
  const why = `${describeFailedStep(step, direction)} ${error}`;
  const { steps, recoversWithout, ...decided } = await decideAfterFailure(records, run);
  // An abort that had to restore the API first still frees its cluster.
  const aborts = decided.state !== 'rolled-back' && (await isAborting(records, run));
  const outcome = aborts ? { state: 'aborted' as const, message: decided.message } : decided;
  const failure = direction === 'forward' || outcome.state !== 'halted' ? 'step-failed' : 'rollback-failed';
  const reason = run.kind === 'rollback' ? 'rollback-blocked' : failure;
  return beginSegment(
    runs,
    run,
    { direction: 'back', steps, why, failed: true, recoversWithout },
    {
      ...(recoversWithout && hopUndone(run)),
      outcome,
      errors: [...run.errors, why],
      reason: aborts ? 'abort-ordered' : reason,
    },
  );
}
