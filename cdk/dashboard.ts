import { Duration, Stack } from 'aws-cdk-lib';
import {
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  type IAlarm,
  type IMetric,
  LogQueryWidget,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { deadLettersMetric, runsMetric } from './metrics.ts';
import type { Resources } from './resources.ts';

/** A CloudWatch dashboard is this many columns wide. */
const WIDTH = 24;

export function dashboard(scope: Construct, resources: Resources, alarms: IAlarm[]) {
  const { stateMachine, queue, deadLetterQueue, logGroup } = resources;
  const graph = (title: string, left: IMetric[], right: IMetric[] = []) =>
    new GraphWidget({ title, left, right, width: WIDTH / 3, leftYAxis: { min: 0 }, rightYAxis: { min: 0 } });
  const log = (title: string, filter: string, fields: string) =>
    new LogQueryWidget({
      title,
      width: WIDTH,
      logGroupNames: [logGroup.logGroupName],
      queryLines: [`fields @timestamp, ${fields}`, `filter ${filter}`, 'sort @timestamp desc', 'limit 50'],
    });
  const conditions = ['running', 'parked', 'halted', 'stalled'] as const;

  return new Dashboard(scope, 'Dashboard', {
    // Dashboards' names are shared by all regions of an account.
    dashboardName: `replank-${Stack.of(scope).region}`,
    defaultInterval: Duration.hours(6),
    widgets: [
      [new AlarmStatusWidget({ title: 'Alarms', alarms, width: WIDTH, height: 2 })],
      [
        graph(
          'Runs',
          conditions.map((label) => runsMetric(label, { label })),
        ),
        graph('Executions', [
          stateMachine.metricStarted({ label: 'started' }),
          stateMachine.metricFailed({ label: 'failed, blocked or parked' }),
          stateMachine.metricAborted({ label: 'stopped' }),
        ]),
        graph(
          'Queue',
          [deadLettersMetric(deadLetterQueue, { label: 'dead letters' })],
          [queue.metricApproximateAgeOfOldestMessage({ label: 'age of the oldest message' })],
        ),
      ],
      [log('Steps done', 'message like /^Done: /', 'cluster, runId, message, seconds')],
      [log('Warnings and errors', 'level in ["WARN", "ERROR"]', 'cluster, runId, message, reason')],
    ],
  });
}
