import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import { METRICS, METRICS_NAMESPACE } from '../../../core/api/metrics.ts';
import { timeoutOf } from '../../../core/procedures/steps.ts';
import { hasEnded, type Run, secondsWithoutProgress } from '../../../core/run/run.ts';

/** Beyond a step's own deadline: time for its function to run out, for the retries, and for a sweep. */
const GRACE_SECONDS = 600;

const metrics = new Metrics({ namespace: METRICS_NAMESPACE, serviceName: 'replank' });

/** A step that cannot go on fails at its deadline. A run that is still there has nothing driving it. */
const isStalled = (run: Run) =>
  !hasEnded(run) &&
  secondsWithoutProgress(run.position) > timeoutOf(run.position.step.kind, run.settings) + GRACE_SECONDS;

/** As a line in the log, from which CloudWatch takes them. */
export function reportMetrics({ latest, suspending }: Record<'latest' | 'suspending', Run[]>) {
  const count = (name: string, test: (run: Run) => boolean) =>
    metrics.addMetric(name, MetricUnit.Count, latest.filter(test).length);
  for (const state of ['running', 'parked', 'halted'] as const) count(METRICS[state], (run) => run.state === state);
  count(METRICS.stalled, isStalled);
  metrics.addMetric(METRICS.suspending, MetricUnit.Count, suspending.length);
  metrics.publishStoredMetrics();
}
