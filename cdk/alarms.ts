import { Duration } from 'aws-cdk-lib';
import { Alarm, type AlarmProps, ComparisonOperator, Stats, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { deadLettersMetric, runsMetric } from './metrics.ts';

/** Each alarm's name is also the heading of its entry in the runbook. */
export function alarms(scope: Construct, topic: ITopic, deadLetterQueue: IQueue) {
  const parent = new Construct(scope, 'Alarms');
  function alarm(name: string, meaning: string, props: Pick<AlarmProps, 'metric'> & Partial<AlarmProps>) {
    const created = new Alarm(parent, name, {
      alarmName: `replank-${name}`,
      alarmDescription: `${meaning} Runbook: docs/runbook.md#replank-${name}, in replank's package.`,
      threshold: 1,
      evaluationPeriods: 1,
      // A missed reconcile pass must not clear an alarm that the next pass would raise again.
      treatMissingData: TreatMissingData.IGNORE,
      ...props,
    });
    created.addAlarmAction(new SnsAction(topic));
    return created;
  }

  return [
    alarm('halted', 'A run could neither continue nor roll back. Its cluster may be impaired. Run "replank status".', {
      metric: runsMetric('halted'),
    }),
    alarm(
      'scaling-suspended',
      'A run has stopped, and Auto Scaling stays suspended since it could terminate a node. Run "replank status".',
      { metric: runsMetric('suspending') },
    ),
    alarm('no-progress', 'A run is long past the deadline of its step, and is probably stuck. Run "replank status".', {
      metric: runsMetric('stalled'),
    }),
    alarm('silent', 'No reconcile for ten minutes: requests and actions may be waiting, and no other alarm has data.', {
      metric: runsMetric('running', { statistic: Stats.SAMPLE_COUNT, period: Duration.minutes(5) }),
      comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
      evaluationPeriods: 2,
      treatMissingData: TreatMissingData.BREACHING,
    }),
    alarm('backup-overdue', 'A cluster has no snapshot from its last scheduled backup. Run "replank backups".', {
      metric: runsMetric('backupsOverdue'),
    }),
    alarm('dead-letters', 'A request or an operator action was not carried out, and is in the dead-letter queue.', {
      metric: deadLettersMetric(deadLetterQueue),
    }),
  ];
}
