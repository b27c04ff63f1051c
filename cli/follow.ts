import { setTimeout as sleep } from 'node:timers/promises';
import { runIdOf, UPGRADE_REQUESTED, type UpgradeRequest } from '../lambdas/model/request.ts';
import { hasEnded, type Run } from '../lambdas/model/run.ts';
import { type Records, stepKey } from '../lambdas/store/records.ts';
import type { Connection } from './deployment.ts';
import { progressView } from './progress.ts';

const POLL_MS = 400;
const START_MS = 180_000;
const POLLS_BETWEEN_CHECKS = 25;

export const strandedMessage = ({ id, request }: Run) =>
  `The execution of run ${id} has stopped without ending the run. Check the cluster, and then free it with \`replank unlock ${request.cluster}\`.`;

/** Shows each finished step and each error once, in the order in which they happened. */
function narrator(records: Records, view: ReturnType<typeof progressView>) {
  const shown = { forward: 0, back: 0, errors: 0 };
  return async ({ errors }: Run) => {
    for (const [turn, direction] of (['forward', 'back'] as const).entries()) {
      for (;;) {
        const record = await records.find('step', stepKey(direction, shown[direction]));
        if (record?.seconds === undefined) break;
        if (record.step.kind !== 'finish') view.finished(record, direction);
        shown[direction]++;
      }
      if (errors.length <= turn) return;
      if (shown.errors === turn) view.line(`✗ ${errors[shown.errors++]}`);
    }
  };
}

/** Sends a request through the queue, and follows its run to the end. */
export async function requestAndFollow({ send, runs, now, isStranded }: Connection, request: UpgradeRequest) {
  const id = crypto.randomUUID();
  const runId = runIdOf(request.cluster, id);
  const records = runs.recordsOf(runId);
  const view = progressView();
  const narrate = narrator(records, view);
  const sentAt = Date.now();
  await send({ id, 'detail-type': UPGRADE_REQUESTED, detail: request });
  if (!request.planOnly) view.line(`Run ${runId}: ${request.cluster} to ${request.to}`);

  try {
    for (let polls = 1; ; polls++) {
      await sleep(POLL_MS);
      const run = await runs.find(runId);
      if (!run?.execution && Date.now() - sentAt > START_MS) {
        throw new Error(
          "The run has not started after three minutes. Look in the dead-letter queue and the dispatcher's log.",
        );
      }
      if (!run) continue;
      if (!request.planOnly) await narrate(run);
      if (hasEnded(run)) return { run, plan: await records.find('plan') };
      if (polls % POLLS_BETWEEN_CHECKS === 0 && (await isStranded(run))) throw new Error(strandedMessage(run));
      view.current(run, new Date(now()).toISOString());
    }
  } finally {
    view.end();
  }
}
