import type { Plan } from '../../core/api/plan.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import type { RecordOf } from '../../core/run/records.ts';
import type { Run } from '../../core/run/run.ts';
import type { StateInterval } from '../../core/run/state-intervals.ts';
import type { Runs } from '../../lambdas/clients/store/runs.ts';

/** Everything that the table holds about what a run did. */
export interface RunDetails {
  run: Run;
  /** The run's steps, in segments. A rollback, a resume or a further hop begins a new segment. */
  segments: RecordOf<'step'>[][];
  finished: RecordOf<'step'>[];
  plans: Plan[];
  nodes: RecordOf<'node'>[];
  swaps: RecordOf<'swap'>[];
  /** For each pool, the nodes that are being upgraded. */
  poolRollouts: RecordOf<'window'>[];
  /** How long each pool node spent in each state, ordered by the interval's end. */
  stateIntervals: StateInterval[];
  surges: RecordOf<'surge'>[];
  suspensions: RecordOf<'suspension'>[];
  raisedMaximums: RecordOf<'headroom'>[];
  pullers?: RecordOf<'pullers'>;
  snapshots: RecordOf<'snapshot'>[];
}

export async function readRunDetails(runs: Runs, run: Run): Promise<RunDetails> {
  const records = runs.recordsOf(run.id);
  const [segments, plans, nodes, swaps, rollouts, intervals, surges, suspensions, raisedMaximums, pullers, snapshots] =
    await Promise.all([
      mapConcurrently(
        Array.from({ length: run.position.leg + 1 }, (_, segment) => segment),
        (segment) => records.stepsOf(segment),
      ),
      records.plans(),
      records.nodes(),
      records.list('swap'),
      records.list('window'),
      records.list('spells'),
      records.list('surge'),
      records.list('suspension'),
      records.raisedMaximumSizes(),
      records.find('pullers'),
      records.list('snapshot'),
    ]);
  return {
    run,
    segments: segments,
    plans,
    nodes,
    swaps,
    poolRollouts: rollouts,
    surges,
    suspensions,
    raisedMaximums,
    pullers,
    snapshots,
    finished: segments.flat().filter(({ seconds }) => seconds !== undefined),
    stateIntervals: intervals.flatMap((each) => each.spells).sort((a, b) => a.until.localeCompare(b.until)),
  };
}
