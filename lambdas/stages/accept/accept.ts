import { z } from 'zod';
import { Refused } from '../../model/errors.ts';
import { blocker } from '../../model/plan.ts';
import { problemsIn } from '../../model/problems.ts';
import { UpgradeRequest } from '../../model/request.ts';
import { lockedBy, type Run } from '../../model/run.ts';
import { admit } from '../../stage/admission.ts';
import { progressOf } from '../../stage/progress.ts';
import type { Runs } from '../../store/runs.ts';

export const AcceptInput = z.object({ execution: z.string(), startedAt: z.string(), request: z.unknown() });

async function turnAway(runs: Runs, run: Run, holder: Run) {
  const { message, remedy } = lockedBy(holder);
  const findings = [blocker('cluster-locked', run.request.cluster, message, remedy)];
  await runs.recordsOf(run.id).put('plan', '', { changes: [], findings });
  const outcome = { state: 'blocked', message: `${message} ${remedy}` } as const;
  return runs.update(run, { state: outcome.state, outcome, endedAt: new Date().toISOString() });
}

/** Turns an execution's input into a run that belongs to this execution, and takes the cluster for it. */
export async function accept(runs: Runs, { execution, startedAt, request: input }: z.infer<typeof AcceptInput>) {
  const request = UpgradeRequest.safeParse(input);
  if (!request.success) {
    const example = '{"cluster": "production", "to": "v1.34.3"}';
    throw new Refused(`The input is malformed: ${problemsIn(request.error)}. It should look like ${example}.`);
  }
  let run = await admit(runs, {
    ...request.data,
    id: request.data.id ?? `${startedAt} ${execution.split(':').at(-1)}`,
  });
  if (run.execution === undefined) run = await runs.update(run, { execution });
  if (run.execution !== execution) throw new Refused(`This request has started run ${run.id} already.`);
  if (run.state !== 'queued') return progressOf(run);

  const claim = run.request.planOnly ? { fence: 0 } : await runs.takeCluster(run);
  if ('holder' in claim) return progressOf(await turnAway(runs, run, claim.holder));
  const position = { ...run.position, since: new Date().toISOString() };
  return progressOf(await runs.update(run, { state: 'running', fence: claim.fence, position }));
}
