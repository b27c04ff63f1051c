/** Which changes of a run's state people are told of, where, and in which words. */
import * as z from 'zod';
import { matching } from './patterns.ts';
import { Category, needsPerson, type Reason, type StateChange } from './state-changes.ts';

const SecretName = matching(/^[\w/+=.@-]+$/, 'the name of a secret in Secrets Manager');

export const Notification = z
  .strictObject({
    events: z
      .array(Category)
      .min(1)
      .describe('Which of approval, failure and success are sent. A success resolves a PagerDuty incident'),
    slack: z
      .strictObject({
        channel: matching(/^#?[\w.-]{1,80}$/, "a channel's id or name").describe("The channel's id or name"),
        tokenSecret: SecretName.describe('The secret that holds a bot token with the scope chat:write'),
      })
      .optional()
      .describe('A Slack channel'),
    pagerDuty: z
      .strictObject({
        routingKeySecret: SecretName.describe('The secret that holds an integration key of the Events API v2'),
        isEu: z.boolean().optional().describe("Whether the account is in PagerDuty's EU service region"),
      })
      .optional()
      .describe('A PagerDuty service'),
    topic: matching(/^[\w-]{1,256}$/, "an SNS topic's name, not its ARN")
      .optional()
      .describe("The name of an SNS topic of yours, in the stack's account and region"),
  })
  .refine(
    ({ slack, pagerDuty, topic }) => [slack, pagerDuty, topic].filter(Boolean).length === 1,
    'must have exactly one of "slack", "pagerDuty" and "topic"',
  );
export type Notification = z.infer<typeof Notification>;

const AWAITS_DECISION: Reason[] = ['awaiting-approval', 'soaking', 'stopped-after-canary'];
const HAS_CHANGED_CLUSTER: Reason[] = ['upgraded', 'rolled', 'renewed'];

export function categoryOf(change: Pick<StateChange, 'state' | 'reason'>): Category | undefined {
  const { state, reason } = change;
  if (state === 'succeeded' && HAS_CHANGED_CLUSTER.includes(reason)) return 'success';
  if (!needsPerson(change)) return undefined;
  return state === 'parked' && AWAITS_DECISION.includes(reason) ? 'approval' : 'failure';
}

const MAX_SUMMARY_LENGTH = 300;

/**
 * The first line of a change's message. EventBridge inserts it into JSON unescaped and Slack reads it as markup, so it keeps no
 * character that means something to either.
 */
export const summaryOf = ({ message }: Pick<StateChange, 'message'>) =>
  (message.split('\n')[0] ?? '')
    .replace(/["`]/g, "'")
    .replace(/[^\w .,:;'()/=%+-]/g, ' ')
    .slice(0, MAX_SUMMARY_LENGTH);
