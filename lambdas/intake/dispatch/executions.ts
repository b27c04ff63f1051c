import { SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import type { Continuation, UpgradeRequest } from '../../../core/api/request.ts';
import { secondsSince } from '../../../core/duration.ts';
import { halt } from '../../../core/procedures/rollback/outcome.ts';
import { describeStep } from '../../../core/procedures/steps.ts';
import { ignoring } from '../../../core/run/errors.ts';
import { hasEnded, type Run } from '../../../core/run/run.ts';
import { CLIENT_CONFIG, environment } from '../../clients/aws/client.ts';
import { hasLostExecution } from '../../clients/aws/executions.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { logger } from '../../runtime/lambda.ts';
import { needsExecution } from '../../runtime/ownership.ts';
import { admit } from '../admission.ts';

/** A run halts after losing this many executions at one step: the step kills them, or somebody keeps stopping them. */
const MAX_LOST_EXECUTIONS = 3;

/** How long a queued run may lack an execution. This is longer than SQS retries the message that starts the run. */
const START_SECONDS = 900;

const LOST = { reason: 'execution-lost', lease: undefined } as const;

const sfn = new SFNClient(CLIENT_CONFIG);

const startExecution = (name: string, input: UpgradeRequest | Continuation) =>
  sfn
    .send(
      new StartExecutionCommand({ stateMachineArn: environment('STATE_MACHINE'), name, input: JSON.stringify(input) }),
    )
    .catch(ignoring('ExecutionAlreadyExists'));

export async function startRun(runs: Runs, request: UpgradeRequest & { id: string }, by: string) {
  const run = await admit(runs, request, by);
  if (run.state !== 'queued') return logger.info('Ignored a repeated request', { runId: run.id });
  await startExecution(run.id, run.request);
  logger.info('Started a run', { runId: run.id, cluster: request.cluster });
}

/** Revokes the lease of an execution that ended before its run did. A Redrive of that execution is then refused. */
export async function revokeLostLease(runs: Runs, run: Run) {
  if (!(await hasLostExecution(sfn, run))) return run;
  logger.warn('A run has lost its execution', { runId: run.id, execution: run.lease?.execution });
  const { step, direction, losses = 0 } = run.position;
  if (losses + 1 < MAX_LOST_EXECUTIONS) {
    return runs.update(run, { lease: undefined, interrupted: true, position: { ...run.position, losses: losses + 1 } });
  }
  const why = `${MAX_LOST_EXECUTIONS} executions were lost at ${describeStep(step, direction)}, so a person is needed.`;
  const { state, message } = halt([...run.errors, why].join('\n'));
  return runs.end(run, { state, message }, LOST);
}

/** Starts an execution for a run that needs one and has none. */
export async function ensureExecution(runs: Runs, run: Run) {
  if (!(await needsExecution(runs, run))) return;
  // An execution name can be used only once, so a run that makes no progress gets at most one execution a minute.
  const minute = new Date().toISOString().slice(0, 16).replace(/[-:]/g, '');
  const suffix = hasEnded(run) ? `leg-${run.position.leg + 1}` : run.revision;
  await startExecution(`${run.id}-${minute}-${suffix}`, { cluster: run.request.cluster, continueRun: run.id });
  logger.info('Started an execution to go on with a run', { runId: run.id });
}

/** Ends a run that has not locked its cluster, if its execution never started or has ended. Only a lock holder is continued. */
export async function endIfAbandoned(runs: Runs, run: Run) {
  const isLost = run.lease ? await hasLostExecution(sfn, run) : secondsSince(run.createdAt) > START_SECONDS;
  if (!isLost) return run;
  const message = 'The run lost its execution. Nothing was changed. Ask again, with a new id.';
  return runs.end(run, { state: 'blocked', message }, LOST);
}
