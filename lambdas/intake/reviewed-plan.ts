import { asksForChange } from '../../core/api/scope.ts';
import { Refused } from '../../core/run/errors.ts';
import type { Runs } from '../clients/store/runs.ts';

/** Finds a plan-only run that had no blockers. The new run's own plan checks that the reviewed plan still holds. */
export async function reviewedPlan(runs: Runs, cluster: string, id: string) {
  const run = await runs.find(id);
  if (run?.request.cluster !== cluster || run.kind !== 'plan') {
    throw new Refused(`"${cluster}" has no plan ${id}. Take the id from \`replank plan ${cluster}\`.`);
  }
  if (run.state !== 'planned')
    throw new Refused(`Plan ${id} is ${run.state}, so it cannot be applied. Deal with its blockers, and plan again.`);
  if (run.request.resumeOf)
    throw new Refused(`Plan ${id} is the dry run of a resume. To carry it out, run \`replank resume ${cluster}\`.`);
  if (!asksForChange(run.intent))
    throw new Refused(`Plan ${id} only describes the cluster. Plan again, with --to or with a request file.`);
  return run;
}
