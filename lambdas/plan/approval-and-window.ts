/** What a plan without blockers still has to wait for: an approval, and then a maintenance window. */

import { Approval, whyApprovalUnusable } from '../../core/api/approval.ts';
import { maintenanceFor, windowAt } from '../../core/api/maintenance.ts';
import type { RunUpdate, StepContext } from '../runtime/step.ts';

function parked(awaiting: NonNullable<RunUpdate['awaiting']>, message: string): RunUpdate {
  const reason = awaiting.what === 'approval' ? 'awaiting-approval' : 'window-closed';
  return { awaiting, reason, outcome: { state: 'parked', message } };
}

/** Finds an approval that the run can use, or else the reason why the latest approval cannot be used. */
async function findApproval({ run, runs }: StepContext, digest: string) {
  const approvals = await runs.approvalsOf(run.request.cluster).list(digest);
  const approval = approvals.findLast((each) => !whyApprovalUnusable(each, run.id));
  if (approval) return { approval: Approval.parse(approval) };
  const latest = approvals.at(-1);
  if (latest) return { problem: whyApprovalUnusable(latest, run.id) };
  // If this run has an approval for another digest, its plan has changed since.
  const earlier =
    run.approval ?? (await runs.approvalsOf(run.request.cluster).list()).findLast(({ runId }) => runId === run.id);
  return { problem: earlier && `The plan is no longer the one that ${earlier.by} approved at ${earlier.at}.` };
}

/**
 * Parks the run, or returns the approval that it goes on with. Once the run has begun to change the cluster, and so its
 * own plan, its approval covers the rest of the run. An approval is marked as used only when the window is open too.
 */
export async function checkApprovalAndWindow(
  context: StepContext,
  digest: string,
  hasBegun: boolean,
): Promise<RunUpdate> {
  const { run, runs } = context;
  const { cluster } = run.request;
  const isApproved = run.approval && (hasBegun || run.approval.digest === digest);
  const needsApproval = run.settings.approval.required && !isApproved;
  const { approval, problem } = needsApproval ? await findApproval(context, digest) : {};
  if (needsApproval && !approval) {
    if (problem) {
      const refusal = { kind: 'refusal', runId: run.id, at: new Date().toISOString(), text: problem } as const;
      await runs.journalOf(cluster).addEntry(`approval-${run.position.leg}`, refusal);
    }
    const message = `The plan has to be approved. \`replank approve ${cluster}\` shows it, and the run then goes on by itself.`;
    return parked({ what: 'approval', digest }, [problem, message].filter(Boolean).join(' '));
  }

  const { isOpen, until } = windowAt(maintenanceFor(run.settings, run.intent), Date.now());
  if (!isOpen)
    return parked(
      { what: 'window', opensAt: until },
      `No maintenance window is open. The run goes on by itself at ${until}.`,
    );
  if (approval && !(await runs.approvalsOf(cluster).use(approval, run.id)))
    return checkApprovalAndWindow(context, digest, hasBegun);
  return { approval: approval ?? run.approval, windowClosesAt: until };
}
