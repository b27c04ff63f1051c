import { pick } from 'es-toolkit';
import { ResumeOptions } from '../core/api/intent.ts';
import { ACTION_DETAIL_TYPES, type Verb, whyActionRefused } from '../core/api/operator-actions.ts';
import { Message } from '../core/api/queue-message.ts';
import { problemsIn } from '../core/api/validation-errors.ts';
import { Refused } from '../core/run/errors.ts';
import type { Run } from '../core/run/run.ts';
import type { Connection } from './deployment.ts';
import { detachable, detachNotice } from './detaching.ts';
import { reportOutcome } from './ending.ts';
import { Declined } from './exit-codes.ts';
import { awaitDispatcher, follow } from './follow.ts';
import type { ActionOptions } from './invocation.ts';
import { latestRun, type Session, withSession } from './session.ts';
import { say } from './terminal.ts';

async function runToRollBack({ runs }: Session, name: string, id?: string) {
  if (id === undefined) return runs.toRollBackOf(name);
  const run = await runs.find(id);
  if (run?.request.cluster === name) return run;
  throw new Refused(`"${name}" has had no run ${id}. \`replank history ${name}\` lists its runs.`);
}

/** Calls `work` with the run that an action means, unless the dispatcher would certainly refuse this action for that run. */
export const withLatestRun = (
  verb: Verb,
  name: string,
  options: ActionOptions,
  work: (session: Session, run: Run) => Promise<number>,
) =>
  withSession(name, options, async (session) => {
    const run =
      (verb === 'rollback' && (await runToRollBack(session, name, options.run))) || (await latestRun(session));
    const hasNoExecution = !run.lease || (await session.hasLostExecution(run));
    const refusal = whyActionRefused({ verb, reason: options.reason }, run, hasNoExecution);
    if (refusal) throw new Declined(refusal);
    say(`Run ${run.id} of ${name}, in ${session.place}.`);
    return work(session, run);
  });

/** The options of a resume among a command's options, if there are any. */
export function resumeOptionsIn(options: ResumeOptions) {
  const given = pick(options, ResumeOptions.keyof().options);
  return Object.values(given).some((value) => value !== undefined) ? given : undefined;
}

/** Sends an operator action through the queue, and returns its entry in the journal. */
export async function sendAction(
  { send, runs }: Connection,
  verb: Verb,
  { id: runId, request: { cluster } }: Run,
  { reason, snapshot, ...options }: Partial<ActionOptions>,
) {
  // `amendment` is the event's key for the options of a resume.
  const amendment = resumeOptionsIn(options);
  const id = crypto.randomUUID();
  const message = Message.safeParse({
    id,
    'detail-type': ACTION_DETAIL_TYPES[verb],
    detail: { cluster, runId, reason, amendment, ...(snapshot && { snapshot }) },
  });
  if (!message.success) throw new Refused(problemsIn(message.error).replace(/detail\.(amendment\.)?/, '--'));
  await send(message.data);
  const action = await awaitDispatcher(`The dispatcher has not handled the ${verb}`, () =>
    runs.journalOf(cluster).findAction(id),
  );
  if (action.refusal) throw new Declined(action.refusal);
  return action;
}

export async function sendAndFollow(session: Session, verb: Verb, from: Run, options: ActionOptions) {
  const run = await detachable(detachNotice(session), async () =>
    follow(session, from, { given: await sendAction(session, verb, from, options) }),
  );
  return reportOutcome(session, run);
}

/** A command that sends its action without a confirmation, and follows the run. */
export const actionCommand = (verb: 'pause' | 'abort') => (name: string, options: ActionOptions) =>
  withLatestRun(verb, name, options, (session, run) => sendAndFollow(session, verb, run, options));
