import { allKeyed, range } from 'es-toolkit';
import { mapConcurrently } from '../../core/concurrency.ts';
import type { Run } from '../../core/run/run.ts';
import type { Runs } from '../../lambdas/clients/store/runs.ts';

/** Everything that the table holds about what a run did. */
export async function readRunDetails(runs: Runs, run: Run) {
  const records = runs.recordsOf(run.id);
  const { intervals, ...stored } = await allKeyed({
    /** The run's steps, in segments. A rollback, a resume or a further hop begins a new segment. */
    segments: mapConcurrently(range(run.position.leg + 1), (segment) => records.stepsOf(segment)),
    plans: records.plans(),
    nodes: records.nodes(),
    swaps: records.list('swap'),
    /** For each pool, the nodes that are being upgraded. */
    poolRollouts: records.list('window'),
    intervals: records.list('spells'),
    surges: records.list('surge'),
    suspensions: records.list('suspension'),
    raisedMaximums: records.raisedMaximumSizes(),
    pullers: records.find('pullers'),
    snapshots: records.list('snapshot'),
  });
  return {
    run,
    ...stored,
    finished: stored.segments.flat().filter(({ seconds }) => seconds !== undefined),
    /** How long each pool node spent in each state, ordered by the interval's end. */
    stateIntervals: intervals.flatMap((each) => each.spells).sort((a, b) => a.until.localeCompare(b.until)),
  };
}
export type RunDetails = Awaited<ReturnType<typeof readRunDetails>>;
