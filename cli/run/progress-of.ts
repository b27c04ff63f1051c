/** How far a run has got through its present list of steps, and how long the rest is likely to take. */

import { sumBy } from 'es-toolkit';
import { estimatorFor } from '../../core/procedures/estimate.ts';
import type { Step } from '../../core/procedures/steps.ts';
import { changesCluster } from '../../core/run/kinds.ts';
import type { RecordOf } from '../../core/run/records.ts';
import type { Run } from '../../core/run/run.ts';
import type { Runs } from '../../lambdas/clients/store/runs.ts';
import { roughDuration } from '../terminal.ts';

/** Reads what the estimate needs. The function that it returns holds until the run plans again or turns back. */
export async function progressGauge(runs: Runs, { id, settings }: Run, leg: number) {
  const records = runs.recordsOf(id);
  const [steps, controlPlane, plan] = await Promise.all([records.stepsOf(leg), records.controlPlane(), records.plan()]);
  const basis = plan?.estimate?.basis;
  const earlier = basis ? await runs.recordsOf(basis).list('step') : [];
  const laterHops = steps[0]?.direction === 'forward' ? (plan?.order ?? []).filter(({ hop }) => hop > 1) : [];
  const finished = new Map(steps.map((record) => [record.index, record]));
  return {
    /** A finished step's time makes the estimate of its kind better. */
    note: (record: RecordOf<'step'>) => void finished.set(record.index, record),
    /** `number` counts from 1, and the step has been under way for `secondsIn`. */
    at(index: number, secondsIn = 0) {
      const secondsOf = estimatorFor([...earlier, ...finished.values()], controlPlane, settings.gates.soakSeconds);
      const [current = 0, ...later] = steps.filter((each) => each.index >= index).map(({ step }) => secondsOf(step));
      const secondsLeft =
        Math.max(0, current - secondsIn) + sumBy(later, Number) + sumBy(laterHops, ({ seconds }) => seconds);
      return { number: index + 1, of: (steps.at(-1)?.index ?? index) + 1, secondsLeft: Math.round(secondsLeft) };
    },
  };
}
export type ProgressGauge = Awaited<ReturnType<typeof progressGauge>>;
export type RunProgressCount = ReturnType<ProgressGauge['at']>;

/** The steps of a run that changes a cluster are known once its plan is made. */
export const hasKnownSteps = (run: Run, { kind }: Step) =>
  changesCluster(run) && kind !== 'plan' && kind !== 'plan-rollback';

export const describeProgress = ({ number, of, secondsLeft }: RunProgressCount) =>
  `step ${number} of ${of}, about ${roughDuration(secondsLeft)} left`;
