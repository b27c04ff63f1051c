import type { Plan } from '../../core/api/plan.ts';
import { inTurns } from '../../core/concurrency.ts';
import type { RecordOf } from '../../core/run/records.ts';
import type { Run } from '../../core/run/run.ts';
import type { Spell } from '../../core/run/state-intervals.ts';
import type { Runs } from '../../lambdas/clients/store/runs.ts';

/** Everything that the table holds about what a run did. */
export interface Dossier {
  run: Run;
  /** The run's steps, in segments. A rollback, a resume or a further hop begins a new segment. */
  legs: RecordOf<'step'>[][];
  finished: RecordOf<'step'>[];
  plans: Plan[];
  nodes: RecordOf<'node'>[];
  swaps: RecordOf<'swap'>[];
  /** For each pool, the nodes that are being upgraded. */
  windows: RecordOf<'window'>[];
  /** How long each pool node spent in each state, ordered by the interval's end. */
  spells: Spell[];
  surges: RecordOf<'surge'>[];
  suspensions: RecordOf<'suspension'>[];
  raisedMaximums: RecordOf<'headroom'>[];
  pullers?: RecordOf<'pullers'>;
  snapshots: RecordOf<'snapshot'>[];
}

export async function readDossier(runs: Runs, run: Run): Promise<Dossier> {
  const records = runs.recordsOf(run.id);
  const [segments, plans, nodes, swaps, rollouts, intervals, surges, suspensions, raisedMaximums, pullers, snapshots] =
    await Promise.all([
      inTurns(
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
    legs: segments,
    plans,
    nodes,
    swaps,
    windows: rollouts,
    surges,
    suspensions,
    raisedMaximums,
    pullers,
    snapshots,
    finished: segments.flat().filter(({ seconds }) => seconds !== undefined),
    spells: intervals.flatMap((each) => each.spells).sort((a, b) => a.until.localeCompare(b.until)),
  };
}
