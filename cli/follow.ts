import { setTimeout as sleep } from 'node:timers/promises';
import { type OperatorAction, restartsRun } from '../core/api/operator-actions.ts';
import { intentOf, kindOf, runIdOf, UPGRADE_REQUESTED, type UpgradeRequest } from '../core/api/request.ts';
import type { Step } from '../core/procedures/steps.ts';
import { isJournalled } from '../core/run/kinds.ts';
import { hasEnded, type Run } from '../core/run/run.ts';
import { type Records, stepKey } from '../lambdas/clients/store/records.ts';
import type { Runs } from '../lambdas/clients/store/runs.ts';
import type { Connection } from './deployment.ts';
import { describeFailure } from './failure.ts';
import { progressView } from './progress.ts';
import { isAwaiting } from './run/brief-summary.ts';
import { hasKnownSteps, type ProgressGauge, progressGauge } from './run/progress-of.ts';
import { describeRun } from './run/title.ts';
import { say, secondsBetween } from './terminal.ts';

const POLL_MS = 400;
const SLOWEST_POLL_MS = 5000;
const DISPATCH_TIMEOUT_MS = 180_000;
const POLLS_BETWEEN_CHECKS = 25;

export class DispatcherTimeout extends Error {}

/** Polls until the dispatcher has acted on a message. `problem` begins the error message after a timeout. */
export async function awaitDispatcher<T>(problem: string, poll: () => Promise<T | false | undefined>) {
  for (const until = Date.now() + DISPATCH_TIMEOUT_MS; Date.now() < until; ) {
    await sleep(POLL_MS);
    const found = await poll();
    if (found) return found;
  }
  throw new DispatcherTimeout(
    `${problem} after three minutes. Look in the dead-letter queue and the dispatcher's log.`,
  );
}

/** Prints each newly finished step and why each new segment of steps began, in order, and then the current step. */
function stepPrinter(runs: Runs, view: ReturnType<typeof progressView>, from: Run) {
  const records = runs.recordsOf(from.id);
  let { leg, index } = from.position;
  let gauge: ProgressGauge | undefined;
  const gaugeFor = async (run: Run, step: Step) => {
    gauge = hasKnownSteps(run, step) ? (gauge ?? (await progressGauge(runs, run, leg))) : undefined;
    return gauge;
  };
  return {
    async finished(run: Run) {
      for (;;) {
        const record = await records.find('step', stepKey(leg, index));
        if (record?.seconds !== undefined) {
          (await gaugeFor(run, record.step))?.note(record);
          if (record.step.kind !== 'finish') view.finished(record, gauge?.at(index, Number.POSITIVE_INFINITY));
          index++;
        } else if (leg < run.position.leg) {
          [leg, index, gauge] = [leg + 1, 0, undefined];
          const { failed, why } = await records.get('turn', String(leg));
          view.line(`${failed ? '✗' : '→'} ${why}`);
        } else {
          return;
        }
      }
    },
    current(run: Run, now: number) {
      const { position } = run;
      const isCounted = position.leg === leg && hasKnownSteps(run, position.step);
      view.current(run, now, isCounted ? gauge?.at(position.index, secondsBetween(position.since, now)) : undefined);
    },
  };
}

interface FollowOptions {
  /** Print no progress, since other runs are followed at the same time. */
  isQuiet?: boolean;
  /** The operator action that this command has just sent. */
  given?: OperatorAction;
  /** Keep following a run that is parked for an approval or a maintenance window, since it continues by itself. */
  throughWaits?: boolean;
  /** A local stack shuts down when it gets no requests, so polling must not slow down. */
  local?: boolean;
}

/** The operator action, if any, that is about to restart or change a run that has ended. */
async function pendingAction(records: Records, run: Run, given?: OperatorAction) {
  const action = [await records.find('order'), given].find((each) => each && each.at >= (given?.at ?? ''));
  // The dispatcher journals a pause first, and only then stops the parked run from continuing by itself.
  const pausesAwaitingRun = action?.verb === 'pause' && isAwaiting(run) && action.at >= (run.endedAt ?? '');
  return action?.id !== run.obeyed && (pausesAwaitingRun || restartsRun(action, run)) ? action : undefined;
}

/** Follows a run until it has ended, and no operator action, including `given`, is about to restart it. */
export async function follow(
  connection: Connection,
  from: Run,
  { given, throughWaits, local, isQuiet }: FollowOptions = {},
) {
  const { runs, now, hasLostExecution } = connection;
  const records = runs.recordsOf(from.id);
  const view = progressView(isQuiet);
  const printer = stepPrinter(runs, view, from);
  const poll = async () => {
    const run = (await runs.find(from.id)) ?? from;
    if (isJournalled(run)) await printer.finished(run);
    return { run, action: hasEnded(run) ? await pendingAction(records, run, given) : undefined };
  };
  const failToPoll = (error: unknown) => {
    throw new Error(
      `Could not read the state of run ${from.id}. That does not stop the run: ${describeFailure(error)}`,
    );
  };
  let actionPendingSince = Date.now();
  let awaiting: { endedAt?: string; seenAt: number } | undefined;
  try {
    for (let polls = 1; ; polls++) {
      const { run, action } = await poll().catch(failToPoll);
      if (action && Date.now() - actionPendingSince > DISPATCH_TIMEOUT_MS)
        throw new Error(
          `Run ${run.id} has not acted on the ${action.verb} after three minutes. Look in the dispatcher's log.`,
        );
      if (!action) actionPendingSince = Date.now();
      if (!hasEnded(run)) {
        awaiting = undefined;
        printer.current(run, now());
      } else if (!action) {
        if (!throughWaits || !isAwaiting(run)) return run;
        if (awaiting?.endedAt !== run.endedAt) {
          awaiting = { endedAt: run.endedAt, seenAt: Date.now() };
          view.line(`… parked: ${run.outcome?.message}`);
        }
      }
      // A plan takes no lock, so the dispatcher's reconcile pass does not notice when its execution dies.
      if (!isJournalled(run) && polls % POLLS_BETWEEN_CHECKS === 0 && (await hasLostExecution(run))) {
        throw new Error(`The execution of ${run.id} has stopped. Try again.`);
      }
      const quietMs = awaiting && !local ? Date.now() - awaiting.seenAt : 0;
      await sleep(Math.min(SLOWEST_POLL_MS, POLL_MS + quietMs / 20));
    }
  } finally {
    view.end();
  }
}

/** Sends a request through the queue, and follows its run to the end. */
export async function requestAndFollow(connection: Connection, request: UpgradeRequest, options?: FollowOptions) {
  const { send, runs } = connection;
  await connection.requireAllowed(request);
  const id = crypto.randomUUID();
  const runId = runIdOf(request.cluster, id);
  await send({ id, 'detail-type': UPGRADE_REQUESTED, detail: request });
  if (isJournalled({ kind: kindOf(request) }))
    say(`Run ${runId}: ${describeRun({ request, intent: intentOf(request), to: request.to ?? '' })}`);
  const started = await awaitDispatcher('The run has not started', async () => {
    const run = await runs.find(runId);
    return run?.state !== 'queued' && run;
  });
  const run = await follow(connection, { ...started, position: { ...started.position, leg: 0, index: 0 } }, options);
  return { run, plan: await runs.recordsOf(runId).plan() };
}
