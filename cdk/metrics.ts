import { Duration } from 'aws-cdk-lib';
import { Metric, type MetricOptions, Stats } from 'aws-cdk-lib/aws-cloudwatch';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { METRICS, METRICS_NAMESPACE } from '../core/api/metrics.ts';

const EACH_MINUTE = { period: Duration.minutes(1), statistic: Stats.MAXIMUM };

/** How many runs the dispatcher's reconcile pass, once a minute, found in a condition. */
export const runsMetric = (condition: keyof typeof METRICS, options?: MetricOptions) =>
  new Metric({
    namespace: METRICS_NAMESPACE,
    metricName: METRICS[condition],
    dimensionsMap: { service: 'replank' },
    ...EACH_MINUTE,
    ...options,
  });

export const deadLettersMetric = (deadLetterQueue: IQueue, options?: MetricOptions) =>
  deadLetterQueue.metricApproximateNumberOfMessagesVisible({ ...EACH_MINUTE, ...options });
