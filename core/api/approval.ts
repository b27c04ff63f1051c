import * as z from 'zod';
import { ClusterName } from './cluster-settings.ts';
import { matching } from './patterns.ts';
import { EventVersion, RunId } from './request.ts';

/** The body of a call to the approval URL. The approver's identity comes from IAM, not from the body. */
export const ApprovalRequest = z.strictObject({
  version: EventVersion,
  cluster: ClusterName,
  runId: RunId.describe('A run that waits for approval, or a plan'),
  digest: matching(/^sha256:[0-9a-f]{64}$/, "the plan's digest").describe('The digest of the plan that was reviewed'),
  reason: z.string().trim().min(1, 'must not be empty').max(1000).optional(),
});
export type ApprovalRequest = z.infer<typeof ApprovalRequest>;

/** An approval allows one run whose plan has this digest. */
export const Approval = z.object({
  id: z.string(),
  /** The run or plan that was reviewed. */
  runId: z.string(),
  digest: z.string(),
  /** The approver's ARN. */
  by: z.string(),
  at: z.iso.datetime(),
  expiresAt: z.iso.datetime(),
  reason: z.string().optional(),
});
export type Approval = z.infer<typeof Approval>;

/** Why this run cannot use the approval, or undefined if it can. */
export function whyApprovalUnusable({ by, at, expiresAt, usedBy }: Approval & { usedBy?: string }, runId?: string) {
  const approval = `The approval that ${by} gave at ${at}`;
  if (usedBy) return usedBy === runId ? undefined : `${approval} was used by run ${usedBy}.`;
  return Date.now() > Date.parse(expiresAt) ? `${approval} expired at ${expiresAt}.` : undefined;
}
