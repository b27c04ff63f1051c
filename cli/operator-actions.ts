import { ORDERS, type Verb, whyRefuse } from '../core/api/operator-actions.ts';
import { Message } from '../core/api/queue-message.ts';
import { problemsIn } from '../core/api/validation-errors.ts';
import { Refused } from '../core/run/errors.ts';
import type { Run } from '../core/run/run.ts';
import type { Connection } from './deployment.ts';
import { detachable, noticeFor } from './detaching.ts';
import { conclude } from './ending.ts';
import { Declined } from './exit-codes.ts';
import { follow, untilTaken } from './follow.ts';
import type { OrderOptions } from './invocation.ts';
import { latestRun, type Session, withSession } from './session.ts';
import { say } from './terminal.ts';

/** Does some work with a cluster's latest run, unless the dispatcher is sure to refuse this order for it. */
export const withLatestRun = (
  verb: Verb,
  name: string,
  options: OrderOptions,
  work: (session: Session, run: Run) => Promise<number>,
) =>
  withSession(name, options, async (session) => {
    const run = await latestRun(session);
    const refusal = whyRefuse({ verb, reason: options.reason }, run, !run.lease || (await session.isStranded(run)));
    if (refusal) throw new Declined(refusal);
    say(`Run ${run.id} of ${name}, in ${session.place}.`);
    return work(session, run);
  });

/** Sends an order through the queue, and returns its entry in the journal. */
export async function give(
  { send, runs }: Connection,
  verb: Verb,
  { id: runId, request: { cluster } }: Run,
  { reason, keep, drop, override, ignoreWindows, snapshot }: Partial<OrderOptions>,
) {
  const amendment = (keep ?? drop ?? override ?? ignoreWindows) ? { keep, drop, override, ignoreWindows } : undefined;
  const id = crypto.randomUUID();
  const message = Message.safeParse({
    id,
    'detail-type': ORDERS[verb],
    detail: { cluster, runId, reason, amendment, ...(snapshot && { snapshot }) },
  });
  if (!message.success) throw new Refused(problemsIn(message.error).replace(/detail\.(amendment\.)?/, '--'));
  await send(message.data);
  const order = await untilTaken(`The ${verb} has not been taken`, () => runs.journalOf(cluster).find(id));
  if (order.refusal) throw new Declined(order.refusal);
  return order;
}

export async function giveAndFollow(session: Session, verb: Verb, from: Run, options: OrderOptions) {
  const run = await detachable(noticeFor(session), async () =>
    follow(session, from, await give(session, verb, from, options)),
  );
  return conclude(session, run);
}

/** A command that needs no more than to be sent. */
export const orderCommand = (verb: 'pause' | 'resume' | 'abort') => (name: string, options: OrderOptions) =>
  withLatestRun(verb, name, options, (session, run) => giveAndFollow(session, verb, run, options));
