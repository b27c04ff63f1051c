import { logger } from '../../aws/lambda.ts';
import { Refused } from '../../model/errors.ts';
import { describeOrder, type Order, type OrderDetail, whyRefuse } from '../../model/order.ts';
import { holdsCluster, lockedBy, type Run } from '../../model/run.ts';
import type { Runs } from '../../store/runs.ts';
import { reclaim, tend } from './executions.ts';

async function refusalOf(runs: Runs, run: Run, order: Order) {
  const refusal = whyRefuse(order, run, run.lease === undefined);
  if (refusal || order.verb !== 'restore') return refusal;
  if (!(await runs.recordsOf(run.id).find('snapshot'))) return `Run ${run.id} took no snapshot.`;
  const claim = await runs.takeCluster(run);
  return 'holder' in claim ? Object.values(lockedBy(claim.holder)).join(' ') : undefined;
}

/** Ends a run where it is, and so frees its cluster. Nothing in the cluster changes. */
function unlock(runs: Runs, run: Run, order: Order) {
  const message = [run.outcome?.message, `It was ${run.state}, and was ended by an ${describeOrder(order)}`];
  return runs.update(run, {
    ...{ state: 'aborted', lease: undefined, obeyed: order.id, endedAt: new Date().toISOString() },
    outcome: { state: 'aborted', message: message.filter(Boolean).join('\n') },
  });
}

/** Journals an order with its answer, leaves it for the run to find, and sees that the run has an execution. */
export async function takeOrder(
  runs: Runs,
  { cluster, runId, reason }: OrderDetail,
  given: Pick<Order, 'id' | 'verb' | 'by' | 'source'>,
) {
  const journal = runs.journalOf(cluster);
  const earlier = await journal.find(given.id);
  const id = earlier?.runId ?? runId;
  const found = await (id ? runs.find(id) : runs.lastOf(cluster));
  if (found?.request.cluster !== cluster || found.request.planOnly) {
    throw new Refused(`"${cluster}" has had no run${id ? ` ${id}` : ''}. Look at \`replank status\`.`);
  }
  const run = await reclaim(runs, found);
  const fresh = { ...given, reason, runId: run.id, at: new Date().toISOString() };
  const order = earlier ?? (await journal.add({ ...fresh, refusal: await refusalOf(runs, run, fresh) }));
  logger.info(`Order: ${describeOrder(order)}`, { runId: run.id, cluster, refusal: order.refusal });

  const records = runs.recordsOf(run.id);
  const latest = await records.find('order');
  // A repeat of an order must not replace one that came after it.
  const stands = !order.refusal && run.obeyed !== order.id && (!latest || latest.at <= order.at);
  if (stands && order.verb === 'unlock') return void (holdsCluster(run) && (await unlock(runs, run, order)));
  if (stands) await records.put('order', '', order);
  await tend(runs, run);
  if (order.refusal) throw new Refused(order.refusal);
}
