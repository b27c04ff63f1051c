/** A command takes a second or more to reach a node, so a waiting step sends the commands of a later step early. */

import { stopDue } from '../../core/procedures/stopping.ts';
import { ERRORS, ignoring } from '../../core/run/errors.ts';
import type { RecordOf } from '../../core/run/records.ts';
import { SendAheadHosts } from '../clients/run-command/hosts.ts';
import type { StepContext } from '../runtime/step.ts';
import { type ControlPlaneContext, contextForStep } from './context.ts';
import { requireSafeToStop } from './safety-checks.ts';

/** The steps after the current one. There are none if the run is due to stop after the current step. */
export async function stepsAhead({ records, run }: StepContext) {
  const [steps, order] = await Promise.all([records.stepsOf(run.position.leg), records.pendingAction(run)]);
  return stopDue(run, order) ? [] : steps.filter(({ index }) => index > run.position.index);
}

/** Sends the first commands of `work` on behalf of a later step, which picks up their results. */
export async function sendAhead(
  context: ControlPlaneContext,
  { step, index }: RecordOf<'step'>,
  work: (ahead: ControlPlaneContext) => Promise<unknown>,
) {
  const run = { ...context.run, position: { ...context.run.position, step, index } };
  await work(contextForStep({ ...context, run, step, hosts: new SendAheadHosts(run, context.records) })).catch(
    ignoring(ERRORS.notYet),
  );
}

/** Sends the safety checks for the next node whose API traffic is to be redirected. */
export async function sendChecksAhead(context: ControlPlaneContext, steps: RecordOf<'step'>[]) {
  const next = steps.find(({ step }) => step.kind === 'leave-balancer');
  if (next?.step.phase === 'control-plane') await sendAhead(context, next, requireSafeToStop);
}
