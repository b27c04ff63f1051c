/** A command takes a second or more to reach a node, so a step sends what a later one will need while it waits itself. */

import { stopDue } from '../../core/procedures/stopping.ts';
import { ERRORS, ignoring } from '../../core/run/errors.ts';
import type { RecordOf } from '../../core/run/records.ts';
import { HostsAhead } from '../clients/run-command/hosts.ts';
import type { StepContext } from '../runtime/step.ts';
import { handOf, type InHand } from './context.ts';
import { requireSpare } from './gate.ts';

/** There are none if the run is to stop after this one. */
export async function stepsAhead({ records, run }: StepContext) {
  const [steps, order] = await Promise.all([records.stepsOf(run.position.leg), records.pendingOrder(run)]);
  return stopDue(run, order) ? [] : steps.filter(({ index }) => index > run.position.index);
}

/** Sends the commands with which `work` begins, for that step to pick up. */
export async function sendAhead(
  hand: InHand,
  { step, index }: RecordOf<'step'>,
  work: (ahead: InHand) => Promise<unknown>,
) {
  const run = { ...hand.run, position: { ...hand.run.position, step, index } };
  await work(handOf({ ...hand, run, step, hosts: new HostsAhead(run, hand.records) })).catch(ignoring(ERRORS.notYet));
}

/** The gate before the next node leaves its load balancer. The one before its API server stops always asks afresh. */
export async function sendGateAhead(hand: InHand, steps: RecordOf<'step'>[]) {
  const next = steps.find(({ step }) => step.kind === 'leave-balancer');
  if (next?.step.phase === 'control-plane') await sendAhead(hand, next, requireSpare);
}
