import { ApprovalRequest } from '../../core/api/approval.ts';
import { problemsIn } from '../../core/api/validation-errors.ts';
import { Refused } from '../../core/run/errors.ts';
import { describeRequest, type Run } from '../../core/run/run.ts';
import { reviewedPlan } from '../../lambdas/intake/reviewed-plan.ts';
import { detachable, detachNotice } from '../detaching.ts';
import { declined, describeEnd } from '../ending.ts';
import { Declined } from '../exit-codes.ts';
import { awaitDispatcher, follow } from '../follow.ts';
import { commandsFor, type Options } from '../invocation.ts';
import { outlineOf } from '../plan/outline.ts';
import { asText } from '../plan/text.ts';
import { isAwaiting } from '../run/brief-summary.ts';
import { type Session, withSession } from '../session.ts';
import { confirm, print, printJson, say, timestamp } from '../terminal.ts';

interface ApproveOptions extends Options {
  plan?: string;
  digest?: string;
  reason?: string;
}

const Given = ApprovalRequest.pick({ digest: true, reason: true }).partial();

const notWaiting = (name: string) =>
  new Declined(`No run of ${name} is waiting for an approval. To approve a plan beforehand, name it with --plan.`);

/** Shows a plan, and returns its digest if the approver agrees. Fails first if the approval would be refused anyway. */
async function review({ runs, name, place, now, options }: Session, run: Run) {
  const isPlan = run.kind === 'plan';
  const plan = await runs.recordsOf(run.id).plan();
  if (!run.settings.approval.required) throw new Declined(`${name} needs no approval.`);
  if (!plan?.review || !(isPlan || (isAwaiting(run) && run.awaiting?.what === 'approval'))) throw notWaiting(name);
  const { digest, expiresAt } = plan.review;
  if (now() > Date.parse(expiresAt)) {
    const again = isPlan ? 'Plan again.' : `\`${commandsFor(name, options)('resume')}\` plans again.`;
    throw new Declined(`The plan expired at ${timestamp(expiresAt)}. ${again}`);
  }
  say(`${asText(outlineOf(run, plan, options))}\nRequested by ${run.requestedBy}: ${describeRequest(run)}\n`);
  if (!process.stdin.isTTY) {
    const command = commandsFor(name, options)('approve', ...(isPlan ? ['--plan', run.id] : []), '--digest', digest);
    throw new Refused(`There is no terminal to ask on. To approve the plan above, run: ${command}`);
  }
  return (await confirm(`Approve this for ${name}, in ${place}?`)) ? digest : undefined;
}

/** With --local the stack runs in this process, so the command must keep running until the approved run ends. */
async function drive(session: Session, run: Run) {
  say('With --local this command drives the run.');
  const end = await detachable(detachNotice(session), async () => {
    await awaitDispatcher(
      'The approved run has not continued',
      async () => (await session.runs.find(run.id))?.revision !== run.revision,
    );
    return follow(session, run);
  });
  say(describeEnd(end));
}

/** `approve` has no --yes: without a terminal, the approver must name the digest of the reviewed plan. */
export function approveCommand(name: string, options: ApproveOptions) {
  const given = Given.safeParse({ digest: options.digest, reason: options.reason });
  if (!given.success) throw new Refused(`--${problemsIn(given.error)}`);

  return withSession(name, options, async (session) => {
    const { runs } = session;
    const run = options.plan === undefined ? await runs.lastOf(name) : await reviewedPlan(runs, name, options.plan);
    if (!run) throw notWaiting(name);
    // A given digest is sent whatever the run's state, so that the approval function journals any refusal.
    if (options.digest) say(`Approving for ${name}, in ${session.place}.`);
    const digest = options.digest ?? (await review(session, run));
    if (!digest) return declined();

    const approval = await session.approve({ cluster: name, runId: run.id, digest, reason: given.data.reason });
    if (options.output === 'json') printJson(approval);
    else print(`Approved by ${approval.by}, for one run, until ${timestamp(approval.expiresAt)}.`);

    const command = commandsFor(name, options);
    if (run.kind === 'plan') say(`\`${command('apply', '--plan', run.id)}\` uses the approval.`);
    else if (session.isHost) await drive(session, run);
    else say(`The run goes on by itself. \`${command('watch')}\` follows it.`);
    return 0;
  });
}
