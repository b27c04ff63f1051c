import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import { METRICS, METRICS_NAMESPACE } from '../../../core/api/metrics.ts';
import { timeoutOf } from '../../../core/procedures/steps.ts';
import { hasEnded, type Run, secondsWithoutProgress } from '../../../core/run/run.ts';

/** The time allowed beyond a step's timeout, for its Lambda function to time out, for retries, and for a reconcile. */
const GRACE_SECONDS = 600;

const metrics = new Metrics({ namespace: METRICS_NAMESPACE, serviceName: 'replank' });

/** A stuck step fails at its timeout, so a run that is still at the step well after that has no working execution. */
const isStalled = (run: Run) =>
  !hasEnded(run) &&
  secondsWithoutProgress(run.position) > timeoutOf(run.position.step.kind, run.settings) + GRACE_SECONDS;

/** Writes the metrics to the log in embedded metric format, from which CloudWatch extracts them. */
export function reportMetrics({ latest, suspending }: Record<'latest' | 'suspending', Run[]>) {
  const count = (name: string, test: (run: Run) => boolean) =>
    metrics.addMetric(name, MetricUnit.Count, latest.filter(test).length);
  for (const state of ['running', 'parked', 'halted'] as const) count(METRICS[state], (run) => run.state === state);
  count(METRICS.stalled, isStalled);
  metrics.addMetric(METRICS.suspending, MetricUnit.Count, suspending.length);
  metrics.publishStoredMetrics();
}

export function reportOverdueBackups(clusters: number) {
  metrics.addMetric(METRICS.backupsOverdue, MetricUnit.Count, clusters);
  metrics.publishStoredMetrics();
}
