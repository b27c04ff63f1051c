import { consoleUrlOf } from '../../core/api/console-url.ts';
import { describeHop } from '../../core/policy/hops.ts';
import { describeStep } from '../../core/procedures/steps.ts';
import { hasEnded, type Run } from '../../core/run/run.ts';
import type { Connection } from '../deployment.ts';

const strandedMessage = ({ id, request: { cluster } }: Run) =>
  `The execution of run ${id} has stopped without ending the run. The next sweep brings it to a safe point; with --local, \`replank resume ${cluster}\`, \`abort\` or \`rollback\` does.`;

/** Whether a run has parked, and goes on by itself once it has its approval or its window. */
export const isSleeping = ({ state, awaiting }: Run) => state === 'parked' && awaiting !== undefined;

/** What a run says of itself, without its records. */
export async function briefOf({ isStranded }: Connection, run: Run, { local }: { local?: boolean } = {}) {
  const { step, direction, since, waitingFor } = run.position;
  // The table has all the rest, so Step Functions need not answer.
  const stranded = await isStranded(run).catch(() => false);
  const trouble = [...(stranded ? [strandedMessage(run)] : []), ...run.errors].join('\n');
  const execution = run.lease?.execution ?? run.changes.at(-1)?.execution;
  return {
    runId: run.id,
    cluster: run.request.cluster,
    to: run.to || undefined,
    /** Where the hop that is under way leads, unless it is the only one. */
    hop: run.hop && (run.reached || !run.hop.isLast) ? describeHop(run.hop) : undefined,
    state: run.state,
    reason: run.reason,
    stranded: stranded || undefined,
    awaiting: isSleeping(run) ? run.awaiting : undefined,
    requestedBy: run.requestedBy,
    startedAt: run.createdAt,
    endedAt: run.endedAt,
    step: hasEnded(run) ? undefined : { name: describeStep(step, direction), since, waitingFor },
    message: hasEnded(run) ? run.outcome?.message : trouble || undefined,
    consoleUrl: execution && !local ? consoleUrlOf(execution) : undefined,
  };
}
export type Brief = Awaited<ReturnType<typeof briefOf>>;
