import { restartsRun } from '../../core/api/operator-actions.ts';
import { Refused } from '../../core/run/errors.ts';
import { hasEnded, type Run } from '../../core/run/run.ts';
import { environment } from '../clients/aws/client.ts';
import { Runs } from '../clients/store/runs.ts';
import { Table } from '../clients/store/table.ts';
import { logger } from './lambda.ts';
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
    ? restartsRun(await store.recordsOf(run.id).pendingAction(run), run)
    : !run.lease || run.lease.handedOver === true;
