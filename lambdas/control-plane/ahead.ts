/** A command takes a second or more to reach a node, so a step sends what a later one will need while it waits itself. */
import { HostsAhead } from '../hosts/hosts.ts';
import { ERRORS, ignoring } from '../model/errors.ts';
import type { RecordOf } from '../model/records.ts';
import type { StepContext } from '../stage/step.ts';
import { requireSpare } from './gate.ts';
import { type InHand, inHand } from './member.ts';

export const stepsAhead = async ({ records, run: { position } }: StepContext) =>
  (await records.stepsOf(position.leg)).filter(({ index }) => index > position.index);

/** Sends the commands with which `work` begins, for that step to pick up. */
export async function sendAhead(
  context: StepContext,
  { step, index }: RecordOf<'step'>,
  work: (hand: InHand) => Promise<unknown>,
) {
  const run = { ...context.run, position: { ...context.run.position, step, index } };
  const hand = await inHand({ ...context, run, step }, new HostsAhead(run, context.records));
  await work(hand).catch(ignoring(ERRORS.notYet));
}

/** Only for the gate before the next node leaves its load balancer. Those before anything stops always ask afresh. */
export async function sendGateAhead(context: StepContext, steps: RecordOf<'step'>[]) {
  const next = steps.find(({ step }) => step.kind === 'leave-balancer');
  if (next?.step.phase === 'control-plane') await sendAhead(context, next, requireSpare);
}
