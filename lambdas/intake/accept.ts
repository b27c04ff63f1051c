import * as z from 'zod';
import { finding } from '../../core/api/findings.ts';
import { planOf } from '../../core/api/plan.ts';
import { Continuation, UpgradeRequest } from '../../core/api/request.ts';
import { problemsIn } from '../../core/api/validation-errors.ts';
import { firstStepsOf } from '../../core/procedures/procedures.ts';
import { Refused } from '../../core/run/errors.ts';
import { changesCluster } from '../../core/run/kinds.ts';
import { leaseFor } from '../../core/run/lease.ts';
import { fenceAfter, hasEnded, lockedBy, type Run } from '../../core/run/run.ts';
import type { Runs } from '../clients/store/runs.ts';
import { needsExecution } from '../runtime/ownership.ts';
import { progressOf, toDecide } from '../runtime/progress.ts';
import { admit } from './admission.ts';

export const AcceptInput = z.object({ execution: z.string(), startedAt: z.string(), request: z.unknown() });
type AcceptInput = z.infer<typeof AcceptInput>;

async function endAsBlocked(runs: Runs, run: Run, holder: Run) {
  const { message, remedy } = lockedBy(holder);
  const findings = [finding('cluster-locked', run.request.cluster, message, remedy)];
  await runs.recordsOf(run.id).putPlan(planOf(findings));
  return runs.end(run, { state: 'blocked', message: `${message} ${remedy}` }, { reason: 'cluster-locked' });
}

async function start(runs: Runs, { execution, startedAt, request: input }: AcceptInput) {
  const request = UpgradeRequest.safeParse(input);
  if (!request.success) {
    const example = '{"cluster": "production", "to": "v1.34.3"}';
    throw new Refused(
      `The input is malformed: ${problemsIn(request.error, UpgradeRequest)}. It should look like ${example}.`,
    );
  }
  const { id = `${startedAt} ${execution.split(':').at(-1)}` } = request.data;
  let run = await admit(runs, { ...request.data, id }, execution);
  if (run.state === 'queued' && !run.lease) run = await runs.update(run, { lease: leaseFor(execution) });
  if (run.lease?.execution !== execution) throw new Refused(`This request has started run ${run.id} already.`);
  if (run.state !== 'queued') return progressOf(run);

  const lock = changesCluster(run) ? await runs.takeCluster(run) : { fence: fenceAfter(run.fence) };
  if ('holder' in lock) return progressOf(await endAsBlocked(runs, run, lock.holder));
  await runs.recordsOf(run.id).putSteps(run.position, firstStepsOf(run.kind).slice(1), 1);
  const position = { ...run.position, since: new Date().toISOString() };
  return progressOf(await runs.update(run, { state: 'running', reason: 'started', ...lock, position }));
}

/** Anyone may start an execution with this input, so the lease is given only if the run needs an execution. */
async function takeOver(runs: Runs, execution: string, { cluster, continueRun }: Continuation) {
  const run = await runs.lastOf(cluster);
  if (run?.id !== continueRun) throw new Refused(`Run ${continueRun} is not the latest run of "${cluster}".`);
  if (run.lease?.execution === execution) return toDecide(run);
  if (!(await needsExecution(runs, run)))
    throw new Refused(`Run ${run.id} is ${run.state}, and is not waiting for an execution.`);
  // The time without an execution does not count towards the step's timeout.
  const position = run.interrupted
    ? { ...run.position, since: new Date().toISOString(), advanced: undefined }
    : run.position;
  const state = hasEnded(run) ? run.state : 'running';
  return toDecide(
    await runs.update(run, { lease: leaseFor(execution), fence: fenceAfter(run.fence), state, position }),
  );
}

/** Gives this execution the lease of the run that its input names, and locks the cluster for a new run. */
export function accept(runs: Runs, input: AcceptInput) {
  const { data: continuation } = Continuation.safeParse(input.request);
  return continuation ? takeOver(runs, input.execution, continuation) : start(runs, input);
}
