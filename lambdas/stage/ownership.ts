import { environment } from '../aws/client.ts';
import { logger } from '../aws/lambda.ts';
import { Refused } from '../model/errors.ts';
import { wakes } from '../model/order.ts';
import { hasEnded, type Run } from '../model/run.ts';
import { Runs } from '../store/runs.ts';
import { Table } from '../store/table.ts';
import type { StageInput } from './progress.ts';

let runs: Runs | undefined;

/** The deployment's runs, from the table that the function's environment names. */
export function deployedRuns() {
  runs ??= new Runs(new Table(environment('TABLE')));
  return runs;
}

/** The run as the table has it, if this execution is the one that may act for it. */
export async function ownRun(store: Runs, { execution, state }: StageInput) {
  const run = await store.find(state.runId);
  if (run?.lease?.execution !== execution) throw new Refused(`Run ${state.runId} does not belong to this execution.`);
  logger.appendKeys({ runId: run.id, cluster: run.request.cluster });
  return { run, lease: run.lease };
}

/** Whether a run has work to do and no execution to do it. */
export const needsExecution = async (store: Runs, run: Run) =>
  hasEnded(run)
    ? wakes(await store.recordsOf(run.id).pendingOrder(run), run)
    : !run.lease || run.lease.handedOver === true;
