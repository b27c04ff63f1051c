/** What a plan without blockers still has to wait for: an approval, and then a maintenance window. */

import { Approval, whySpent } from '../../core/api/approval.ts';
import { maintenanceFor, windowAt } from '../../core/api/maintenance.ts';
import type { Consequence, StepContext } from '../runtime/step.ts';

function held(awaiting: NonNullable<Consequence['awaiting']>, message: string): Consequence {
  const reason = awaiting.what === 'approval' ? 'awaiting-approval' : 'window-closed';
  return { awaiting, reason, outcome: { state: 'parked', message } };
}

/** An approval that the run can use, or else what is wrong with the latest that it cannot. */
async function findApproval({ run, runs }: StepContext, digest: string) {
  const approvals = await runs.approvalsOf(run.request.cluster).list(digest);
  const approval = approvals.findLast((each) => !whySpent(each, run.id));
  if (approval) return { approval: Approval.parse(approval) };
  const latest = approvals.at(-1);
  if (latest) return { flaw: whySpent(latest, run.id) };
  // A run that has been planned before has been seen by an approver, or was about to be.
  const earlier =
    run.approval ?? (await runs.approvalsOf(run.request.cluster).list()).findLast(({ runId }) => runId === run.id);
  return { flaw: earlier && `The plan is no longer the one that ${earlier.by} approved at ${earlier.at}.` };
}

/**
 * What the run goes ahead with, or is parked with. An approval covers the whole run, once that has begun to change the
 * cluster and so its own plan. It is used only when the window is open too.
 */
export async function clear(context: StepContext, digest: string, hasBegun: boolean): Promise<Consequence> {
  const { run, runs } = context;
  const { cluster } = run.request;
  const isApproved = run.approval && (hasBegun || run.approval.digest === digest);
  const isDue = run.settings.approval.required && !isApproved;
  const { approval, flaw } = isDue ? await findApproval(context, digest) : {};
  if (isDue && !approval) {
    const refusal = flaw && ({ kind: 'refusal', runId: run.id, at: new Date().toISOString(), text: flaw } as const);
    if (refusal) await runs.journalOf(cluster).note(`approval-${run.position.leg}`, refusal);
    const message = `The plan has to be approved. \`replank approve ${cluster}\` shows it, and the run then goes on by itself.`;
    return held({ what: 'approval', digest }, [flaw, message].filter(Boolean).join(' '));
  }

  const { isOpen, until } = windowAt(maintenanceFor(run.settings, run.intent), Date.now());
  if (!isOpen)
    return held(
      { what: 'window', opensAt: until },
      `No maintenance window is open. The run goes on by itself at ${until}.`,
    );
  if (approval && !(await runs.approvalsOf(cluster).use(approval, run.id))) return clear(context, digest, hasBegun);
  return { approval: approval ?? run.approval, windowClosesAt: until };
}
