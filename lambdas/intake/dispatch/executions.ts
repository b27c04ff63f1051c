import { SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import type { Continuation, UpgradeRequest } from '../../../core/api/request.ts';
import { secondsSince } from '../../../core/duration.ts';
import { halt } from '../../../core/procedures/after-failure.ts';
import { describeStep } from '../../../core/procedures/steps.ts';
import { ignoring } from '../../../core/run/errors.ts';
import { hasEnded, type Run } from '../../../core/run/run.ts';
import { CLIENT, environment } from '../../clients/aws/client.ts';
import { hasLostExecution } from '../../clients/aws/executions.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { logger } from '../../runtime/lambda.ts';
import { needsExecution } from '../../runtime/ownership.ts';
import { admit } from '../admission.ts';

/** Either the step kills every execution, or somebody keeps stopping them. */
const MOST_LOSSES = 3;

/** Longer than the queue keeps retrying the message that is to start a run. */
const START_SECONDS = 900;

const LOST = { reason: 'execution-lost', lease: undefined } as const;

const sfn = new SFNClient(CLIENT);

const execute = (name: string, input: UpgradeRequest | Continuation) =>
  sfn
    .send(
      new StartExecutionCommand({ stateMachineArn: environment('STATE_MACHINE'), name, input: JSON.stringify(input) }),
    )
    .catch(ignoring('ExecutionAlreadyExists'));

export async function start(runs: Runs, request: UpgradeRequest & { id: string }, by: string) {
  const run = await admit(runs, request, by);
  if (run.state !== 'queued') return logger.info('Ignored a repeated request', { runId: run.id });
  await execute(run.id, run.request);
  logger.info('Started a run', { runId: run.id, cluster: request.cluster });
}

/** Takes a run from an execution that has ended without it. From here on a Redrive of that execution is refused. */
export async function reclaim(runs: Runs, run: Run) {
  if (!(await hasLostExecution(sfn, run))) return run;
  logger.warn('A run has lost its execution', { runId: run.id, execution: run.lease?.execution });
  const { step, direction, losses = 0 } = run.position;
  if (losses + 1 < MOST_LOSSES) {
    return runs.update(run, { lease: undefined, interrupted: true, position: { ...run.position, losses: losses + 1 } });
  }
  const why = `${MOST_LOSSES} executions were lost at ${describeStep(step, direction)}, so a person is needed.`;
  const { state, message } = halt([...run.errors, why].join('\n'));
  return runs.end(run, { state, message }, LOST);
}

/** Starts an execution for a run that needs one and has none. */
export async function tend(runs: Runs, run: Run) {
  if (!(await needsExecution(runs, run))) return;
  // A name is used once, so executions that die without moving the run come no faster than one a minute.
  const minute = new Date().toISOString().slice(0, 16).replace(/[-:]/g, '');
  const turn = hasEnded(run) ? `leg-${run.position.leg + 1}` : run.revision;
  await execute(`${run.id}-${minute}-${turn}`, { cluster: run.request.cluster, continueRun: run.id });
  logger.info('Started an execution to go on with a run', { runId: run.id });
}

/** Ends a run whose execution never came, or died before the run had its cluster. */
export async function giveUpUnstarted(runs: Runs, run: Run) {
  const isLost = run.lease ? await hasLostExecution(sfn, run) : secondsSince(run.createdAt) > START_SECONDS;
  if (!isLost) return run;
  const message = 'The run lost its execution before it began. Nothing was changed. Ask again, with a new id.';
  return runs.end(run, { state: 'blocked', message }, LOST);
}
