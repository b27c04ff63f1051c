import * as z from 'zod';
import { Approval, ApprovalRequest, whyApprovalUnusable } from '../../core/api/approval.ts';
import { approvalAliasOf } from '../../core/api/grants.ts';
import { maintenanceFor, nextOpeningOf } from '../../core/api/maintenance.ts';
import { readJson } from '../../core/api/validation-errors.ts';
import { secondsIn } from '../../core/duration.ts';
import { messageOf, Refused } from '../../core/run/errors.ts';
import { hasEnded, type Run } from '../../core/run/run.ts';
import { requestReconcile } from '../clients/aws/queue.ts';
import type { Runs } from '../clients/store/runs.ts';
import { logger } from '../runtime/lambda.ts';

/** A request to the function URL. Lambda verifies the signature and fills in the caller's identity. */
export const UrlCall = z.object({
  requestContext: z.object({ requestId: z.string(), authorizer: z.object({ iam: z.object({ userArn: z.string() }) }) }),
  body: z.string().default(''),
  isBase64Encoded: z.boolean().default(false),
});
type UrlCall = z.infer<typeof UrlCall>;

/** Stores a plan's only approval. Approving again while that approval is valid changes nothing. */
async function grant(runs: Runs, run: Run, { cluster, digest, reason }: ApprovalRequest, by: string) {
  const remedy = `\`replank ${run.kind === 'plan' ? 'plan' : 'resume'} ${cluster}\` plans again.`;
  if (!run.settings.approval.required) throw new Refused(`"${cluster}" needs no approval.`);
  if (!hasEnded(run) || (run.state !== 'planned' && run.awaiting?.what !== 'approval'))
    throw new Refused(`Run ${run.id} is ${run.state}, and is not waiting for an approval.`);
  const review = (await runs.recordsOf(run.id).plan())?.review;
  if (review?.digest !== digest)
    throw new Refused(`The plan of ${run.id} does not have the digest ${digest}. Review it again.`);
  if (Date.now() > Date.parse(review.expiresAt))
    throw new Refused(`The plan expired at ${review.expiresAt}. ${remedy}`);

  const approvals = runs.approvalsOf(cluster);
  const id = `${run.id}-${run.position.leg}`;
  // Validity counts from the next maintenance window, or an approval would expire before a weekly window opens.
  const usableAt = nextOpeningOf(maintenanceFor(run.settings, run.intent));
  const expiresAt = new Date(
    (usableAt ? Date.parse(usableAt) : Date.now()) + secondsIn(run.settings.approval.validFor) * 1000,
  ).toISOString();
  await approvals.add({ id, runId: run.id, digest, by, at: new Date().toISOString(), expiresAt, reason });
  const stored = (await approvals.list(digest)).find((each) => each.id === id);
  const problem = stored && whyApprovalUnusable(stored);
  if (problem) throw new Refused(`${problem} ${remedy}`);
  return Approval.parse(stored);
}

async function approve(runs: Runs, { body, isBase64Encoded, requestContext }: UrlCall, alias?: string) {
  const by = requestContext.authorizer.iam.userArn;
  const request = readJson(ApprovalRequest, isBase64Encoded ? String(Buffer.from(body, 'base64')) : body, 'approval');
  const { cluster, runId } = request;
  if (alias !== undefined && alias !== approvalAliasOf(cluster))
    throw new Refused(`This URL takes no approval for "${cluster}", since it is that of the alias ${alias}.`);
  const run = await runs.find(runId);
  if (run?.request.cluster !== cluster)
    throw new Refused(`"${cluster}" has no run or plan ${runId}. Look at \`replank status\`.`);
  const approval = await grant(runs, run, request, by).catch(async (error: unknown) => {
    const refusal = { kind: 'refusal', runId, by, at: new Date().toISOString(), text: messageOf(error) } as const;
    if (error instanceof Refused) await runs.journalOf(cluster).addEntry(requestContext.requestId, refusal);
    throw error;
  });
  logger.info('Approved a plan', { runId, cluster, by });
  // This message wakes the run at once. If sending fails, the next scheduled reconcile finds the approval.
  await requestReconcile(requestContext.requestId).catch((error) => logger.warn(messageOf(error)));
  return approval;
}

/** A refusal is a 400 with its reason. Any other error fails the invocation, which Lambda returns as a 502. */
export async function respond(runs: Runs, call: UrlCall, invokedFunctionArn: string) {
  const [, alias] = /:function:[^:]+:([^$:]+)$/.exec(invokedFunctionArn) ?? [];
  const json = (statusCode: number, body: object) => ({
    statusCode,
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  try {
    return json(200, await approve(runs, call, alias));
  } catch (error) {
    if (error instanceof Refused) return json(400, { message: error.message });
    throw error;
  }
}
