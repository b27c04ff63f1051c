import * as z from 'zod';
import { action, type JsonService } from '../services/json-service.ts';
import type { Cloud } from './cloud.ts';

/** CloudWatch alarms. An alarm exists once its state has been set. */
export const cloudWatch = ({ alarms, pagers }: Cloud): JsonService => ({
  DescribeAlarms: action(
    {
      AlarmNames: z.array(z.string().max(255)).max(100),
      MaxRecords: z.int().min(1).max(100).default(50),
      NextToken: z.string().optional(),
    },
    ({ AlarmNames, MaxRecords, NextToken }) => {
      const found = AlarmNames.filter((name) => alarms.has(name));
      const { items, next } = pagers.alarms(found, MaxRecords, NextToken);
      return {
        MetricAlarms: items.map((AlarmName) => ({
          AlarmName,
          StateValue: alarms.get(AlarmName),
          StateReason: 'Threshold crossed',
        })),
        NextToken: next,
      };
    },
  ),
  SetAlarmState: action({ AlarmName: z.string(), StateValue: z.string() }, ({ AlarmName, StateValue }) => {
    alarms.set(AlarmName, StateValue);
    return {};
  }),
});
