/** A run's changes of state, as they are stored and as they are published to EventBridge. */

import * as z from 'zod';
import { ClusterName } from './cluster-settings.ts';

/** `planned` ends a standalone plan that found no blocker, `backed-up` a backup, and `restored` a restore from the run's snapshot. */
export const FinalState = z.enum([
  'planned',
  'succeeded',
  'blocked',
  'parked',
  'rolled-back',
  'aborted',
  'halted',
  'restored',
  'backed-up',
]);
export type FinalState = z.infer<typeof FinalState>;

export const State = z.enum(['queued', 'running', ...FinalState.options]);

export const Reason = z.enum([
  'requested',
  'started',
  'cluster-locked',
  'plan-blocked',
  'up-to-date',
  'changes-found',
  'awaiting-approval',
  'window-closed',
  'soaking',
  'stopped-after-canary',
  'drain-waiting',
  'upgraded',
  'rolled',
  'renewed',
  'rollback-blocked',
  'step-failed',
  'rollback-failed',
  'execution-lost',
  'pause-ordered',
  'resume-ordered',
  'abort-ordered',
  'rollback-ordered',
  'commit-ordered',
  'unlock-ordered',
  'restore-ordered',
]);
export type Reason = z.infer<typeof Reason>;

export const StateChange = z.object({
  sequence: z.int().describe("Counts the run's changes from 1. An event may come twice, or after a later one"),
  state: State,
  reason: Reason,
  at: z.iso.datetime(),
  message: z.string().describe('Text for people. It may be empty or truncated'),
  execution: z.string().optional(),
});
export type StateChange = z.infer<typeof StateChange>;

export const describeChange = ({ state, reason, message }: StateChange) =>
  `${state} (${reason})${message && `: ${message}`}`;

/** Whether the run has stopped, or has been rolled back, for a reason that no operator asked for. */
export const needsPerson = ({ state, reason }: Pick<StateChange, 'state' | 'reason'>) =>
  state === 'halted' ||
  reason === 'rollback-blocked' ||
  (['blocked', 'parked', 'rolled-back'].includes(state) &&
    !['window-closed', 'drain-waiting'].includes(reason) &&
    !reason.endsWith('-ordered'));

/** A run waits for a person's decision, has failed, or has changed its cluster as it was asked to. */
export const Category = z.enum(['approval', 'failure', 'success']);
export type Category = z.infer<typeof Category>;

export const EVENT_SOURCE = 'replank';
export const STATE_CHANGED = 'Run State Changed';

export const StateChangedEvent = z.object({
  source: z.literal(EVENT_SOURCE),
  'detail-type': z.literal(STATE_CHANGED),
  detail: z.object({
    version: z.literal(1),
    cluster: ClusterName,
    runId: z.string(),
    kind: z
      .string()
      .optional()
      .describe("The request's kind, if it has one: upgrade, roll, renew-certificates or backup"),
    to: z.string().optional().describe('The target version, once there is one'),
    ...StateChange.omit({ execution: true }).shape,
    needsPerson: z.boolean(),
    category: Category.optional().describe('Absent for a change that nobody needs to be told of'),
    summary: z.string().optional().describe('One line for people, which is safe in JSON and in Slack as it is'),
    consoleUrl: z.string().describe("The execution in Step Functions' console"),
  }),
});
export type StateChangedEvent = z.infer<typeof StateChangedEvent>;
