import { Refused } from '../../core/run/errors.ts';
import type { Runs } from '../clients/store/runs.ts';

/** A standalone plan that found no blocker. Whether it still holds is for the new run's own plan to say. */
export async function reviewedPlan(runs: Runs, cluster: string, id: string) {
  const run = await runs.find(id);
  if (run?.request.cluster !== cluster || !run.request.planOnly) {
    throw new Refused(`"${cluster}" has no plan ${id}. Take the id from \`replank plan ${cluster}\`.`);
  }
  if (run.state !== 'planned')
    throw new Refused(`Plan ${id} is ${run.state}, so it cannot be applied. Deal with its blockers, and plan again.`);
  return run;
}
