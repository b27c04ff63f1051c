import { consoleUrlOf } from '../../core/api/console-url.ts';
import { describeHop } from '../../core/policy/hops.ts';
import { describeStep } from '../../core/procedures/steps.ts';
import { hasEnded, type Run } from '../../core/run/run.ts';
import type { Connection } from '../deployment.ts';

const lostExecutionMessage = ({ id }: Run, local?: boolean) =>
  `The execution of run ${id} has stopped without ending the run. ${local ? 'A resume, an abort or a rollback first' : 'Within a minute or so the dispatcher'} brings the run to a safe point.`;

/** Whether a run is parked until an approval, a maintenance window or the next look at a drain, and then continues by itself. */
export const isAwaiting = ({ state, awaiting }: Run) => state === 'parked' && awaiting !== undefined;

/** The part of a run's summary that needs only the run's own item, and none of its records. */
export async function briefSummaryOf({ hasLostExecution }: Connection, run: Run, { local }: { local?: boolean } = {}) {
  const { step, direction, since, waitingFor } = run.position;
  // Everything else comes from the table, so the summary still works if Step Functions does not answer.
  const stranded = await hasLostExecution(run).catch(() => false);
  const trouble = [...(stranded ? [lostExecutionMessage(run, local)] : []), ...run.errors].join('\n');
  const execution = run.lease?.execution ?? run.changes.at(-1)?.execution;
  return {
    runId: run.id,
    cluster: run.request.cluster,
    kind: run.kind,
    to: run.to || undefined,
    /** The target of the current hop, if the upgrade has several hops. */
    hop: run.hop && (run.reached || !run.hop.isLast) ? describeHop(run.hop) : undefined,
    /** On AWS the dispatcher takes a run up again by itself. On this machine nothing does. */
    state: stranded && local ? ('interrupted' as const) : run.state,
    reason: run.reason,
    /** Whether the run's execution has stopped although the run has not ended. */
    stranded: stranded || undefined,
    awaiting: isAwaiting(run) ? run.awaiting : undefined,
    requestedBy: run.requestedBy,
    startedAt: run.createdAt,
    endedAt: run.endedAt,
    step: hasEnded(run) ? undefined : { name: describeStep(step, direction), since, waitingFor },
    message: hasEnded(run) ? run.outcome?.message : trouble || undefined,
    consoleUrl: execution && !local ? consoleUrlOf(execution) : undefined,
  };
}
export type BriefSummary = Awaited<ReturnType<typeof briefSummaryOf>>;
