import { setTimeout as sleep } from 'node:timers/promises';
import { type Order, wakes } from '../core/api/operator-actions.ts';
import { changesNothing, runIdOf, UPGRADE_REQUESTED, type UpgradeRequest } from '../core/api/request.ts';
import { hasEnded, type Position, type Run } from '../core/run/run.ts';
import { type Records, stepKey } from '../lambdas/clients/store/records.ts';
import type { Connection } from './deployment.ts';
import { describeFailure } from './failure.ts';
import { progressView } from './progress.ts';
import { isSleeping } from './run/brief.ts';
import { say } from './terminal.ts';

const POLL_MS = 400;
const SLOWEST_POLL_MS = 5000;
const PATIENCE_MS = 180_000;
const POLLS_BETWEEN_CHECKS = 25;

export class NotTaken extends Error {}

/** Waits for the dispatcher to have acted on a message. */
export async function untilTaken<T>(what: string, look: () => Promise<T | false | undefined>) {
  for (const until = Date.now() + PATIENCE_MS; Date.now() < until; ) {
    await sleep(POLL_MS);
    const found = await look();
    if (found) return found;
  }
  throw new NotTaken(`${what} after three minutes. Look in the dead-letter queue and the dispatcher's log.`);
}

/** Shows each finished step and each turn once, in the order in which they happened. */
function narrator(records: Records, view: ReturnType<typeof progressView>, from: Pick<Position, 'leg' | 'index'>) {
  let { leg, index } = from;
  return async ({ position }: Run) => {
    for (;;) {
      const record = await records.find('step', stepKey(leg, index));
      if (record?.seconds !== undefined) {
        if (record.step.kind !== 'finish') view.finished(record);
        index++;
      } else if (leg < position.leg) {
        [leg, index] = [leg + 1, 0];
        const { failed, why } = await records.get('turn', String(leg));
        view.line(`${failed ? '✗' : '→'} ${why}`);
      } else {
        return;
      }
    }
  };
}

interface Following {
  given?: Order;
  /** A park that the run wakes from by itself is no end. */
  throughSleep?: boolean;
  /** A stack on this machine closes once nobody asks it anything, so the looks stay frequent. */
  local?: boolean;
}

/** The order that a run that has ended is about to act on, if there is one. */
async function orderDue(records: Records, run: Run, given?: Order) {
  const order = [await records.find('order'), given].find((each) => each && each.at >= (given?.at ?? ''));
  // The dispatcher holds a run that sleeps just after it has journalled the pause.
  const holds = order?.verb === 'pause' && isSleeping(run) && order.at >= (run.endedAt ?? '');
  return order?.id !== run.obeyed && (holds || wakes(order, run)) ? order : undefined;
}

async function followWith(connection: Connection, from: Run, { given, throughSleep, local }: Following) {
  const { runs, now, isStranded } = connection;
  const records = runs.recordsOf(from.id);
  const view = progressView();
  const narrate = narrator(records, view, from.position);
  const look = async () => {
    const run = (await runs.find(from.id)) ?? from;
    if (!changesNothing(run.request)) await narrate(run);
    return { run, order: hasEnded(run) ? await orderDue(records, run, given) : undefined };
  };
  const lostSight = (error: unknown) => {
    throw new Error(`Lost sight of run ${from.id}, which does not stop it: ${describeFailure(error)}`);
  };
  let patientSince = Date.now();
  let asleep: { endedAt?: string; seenAt: number } | undefined;
  try {
    for (let polls = 1; ; polls++) {
      const { run, order } = await look().catch(lostSight);
      if (order && Date.now() - patientSince > PATIENCE_MS)
        throw new Error(
          `Run ${run.id} has not taken up its ${order.verb} after three minutes. Look in the dispatcher's log.`,
        );
      if (!order) patientSince = Date.now();
      if (!hasEnded(run)) {
        asleep = undefined;
        view.current(run, now());
      } else if (!order) {
        if (!throughSleep || !isSleeping(run)) return run;
        if (asleep?.endedAt !== run.endedAt) {
          asleep = { endedAt: run.endedAt, seenAt: Date.now() };
          view.line(`… parked: ${run.outcome?.message}`);
        }
      }
      // A plan takes no lock, so no sweep comes for it.
      if (changesNothing(run.request) && polls % POLLS_BETWEEN_CHECKS === 0 && (await isStranded(run))) {
        throw new Error(`The execution of ${run.id} has stopped. Try again.`);
      }
      const quietMs = asleep && !local ? Date.now() - asleep.seenAt : 0;
      await sleep(Math.min(SLOWEST_POLL_MS, POLL_MS + quietMs / 20));
    }
  } finally {
    view.end();
  }
}

/** Follows a run from where it is now until it has ended, and no order, `given` included, is about to wake it. */
export const follow = (connection: Connection, from: Run, given?: Order) => followWith(connection, from, { given });

/** Follows a run until it has ended, or has parked to wait for an order. */
export const followThroughSleep = (connection: Connection, from: Run, local?: boolean) =>
  followWith(connection, from, { throughSleep: true, local });

/** Sends a request through the queue, and follows its run to the end. */
export async function requestAndFollow(connection: Connection, request: UpgradeRequest) {
  const { send, runs } = connection;
  const id = crypto.randomUUID();
  const runId = runIdOf(request.cluster, id);
  await send({ id, 'detail-type': UPGRADE_REQUESTED, detail: request });
  if (!changesNothing(request)) say(`Run ${runId}: ${request.cluster}${request.to ? ` to ${request.to}` : ''}`);
  const started = await untilTaken('The run has not started', async () => {
    const run = await runs.find(runId);
    return run?.state !== 'queued' && run;
  });
  const run = await follow(connection, { ...started, position: { ...started.position, leg: 0, index: 0 } });
  return { run, plan: await runs.recordsOf(runId).plan() };
}
