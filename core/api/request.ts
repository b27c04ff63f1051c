import { createHash } from 'node:crypto';
import { omit, pick, pickBy } from 'es-toolkit';
import * as z from 'zod';
import { ClusterName, FailurePolicy } from './cluster-settings.ts';
import { CHANGE_KINDS, Intent } from './intent.ts';
import { matching } from './patterns.ts';
import { conflictsIn } from './request-conflicts.ts';
import { kindOfChange } from './scope.ts';

export const RequestId = z.string().min(1).max(256);
export const RunId = matching(/^[0-9a-f]{16}$/, 'an id of 16 hex digits');

export const EventVersion = z
  .literal(1, {
    error: ({ input }) =>
      `this deployment reads version 1, and not ${JSON.stringify(input)}. Send that, or upgrade replank`,
  })
  .describe('The version of this format')
  .optional();

const INTENT_KEYS = Intent.keyof().options;

/** The input of an execution, and the detail of an "Upgrade Requested" event. */
export const UpgradeRequest = z
  .strictObject({
    version: EventVersion,
    cluster: ClusterName,
    ...Intent.shape,
    kind: z
      .enum([...CHANGE_KINDS, 'backup'])
      .describe(
        'By default, upgrade. A roll renews the nodes of the pools in "only", at the version that they have. A backup takes a snapshot of etcd, and changes nothing',
      )
      .optional(),
    plan: RunId.describe('The id of a plan to apply. Nothing is changed if that plan is stale').optional(),
    onFailure: FailurePolicy.describe("Overrides the cluster's setting").optional(),
    planOnly: z.boolean().describe('Plan, and change nothing').optional(),
    resumeOf: RunId.describe('With planOnly: plan what a resume of this stopped run would do').optional(),
    diagnoseOnly: z.boolean().describe('See whether replank can reach the cluster, and change nothing').optional(),
    id: RequestId.describe(
      "Requests for one cluster with the same id start one run. By default, the event's id",
    ).optional(),
  })
  .superRefine((request, context) => {
    const given = INTENT_KEYS.filter((key) => request[key] !== undefined);
    for (const [key, message] of conflictsIn(request, given))
      context.addIssue({ code: 'custom', path: [key], message });
  });
export type UpgradeRequest = z.infer<typeof UpgradeRequest>;

export function intentOf(request: UpgradeRequest): Intent {
  const intent = pickBy(pick(request, INTENT_KEYS), (value) => value !== undefined);
  return (request.kind === 'backup' ? omit(intent, ['kind']) : intent) as Intent;
}

/** The kind of run that a request starts. For a request that applies a plan, `intent` is that plan's. */
export function kindOf({ kind, planOnly, diagnoseOnly }: UpgradeRequest, intent: Intent = {}) {
  if (diagnoseOnly) return 'diagnose';
  return planOnly ? 'plan' : (kind ?? kindOfChange(intent));
}

export const UPGRADE_REQUESTED = 'Upgrade Requested';

export const UpgradeRequestedEvent = z.object({
  id: RequestId,
  'detail-type': z.literal(UPGRADE_REQUESTED),
  detail: UpgradeRequest,
});
export type UpgradeRequestedEvent = z.infer<typeof UpgradeRequestedEvent>;

/** The input of an execution that continues a run. The table, not this input, decides whether the run continues. */
export const Continuation = z.strictObject({ cluster: ClusterName, continueRun: z.string().min(1).max(64) });
export type Continuation = z.infer<typeof Continuation>;

/** The id is derived, so that the sender of a request can work out which run the request starts. */
export const runIdOf = (cluster: string, requestId: string) =>
  createHash('sha256').update(`${cluster}\n${requestId}`).digest('hex').slice(0, 16);

/** Who requests a channel's runs. */
export const BY_CHANNEL = 'channel';
