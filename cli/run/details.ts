import { inTurns } from '../../core/concurrency.ts';
import type { Run } from '../../core/run/run.ts';
import type { Runs } from '../../lambdas/clients/store/runs.ts';

/** Everything that the table has on what a run did. */
export async function readDossier(runs: Runs, run: Run) {
  const records = runs.recordsOf(run.id);
  const [legs, plans, nodes, swaps, windows, spells, surges, suspensions, headroom, pullers, snapshots] =
    await Promise.all([
      inTurns(
        Array.from({ length: run.position.leg + 1 }, (_, leg) => leg),
        (leg) => records.stepsOf(leg),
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
    legs,
    plans,
    nodes,
    swaps,
    windows,
    surges,
    suspensions,
    headroom,
    pullers,
    snapshots,
    finished: legs.flat().filter(({ seconds }) => seconds !== undefined),
    spells: spells.flatMap((each) => each.spells).sort((a, b) => a.until.localeCompare(b.until)),
  };
}
export type Dossier = Awaited<ReturnType<typeof readDossier>>;
