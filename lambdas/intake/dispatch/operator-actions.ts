import { describeOrder, type Order, type OrderDetail, whyRefuse } from '../../../core/api/operator-actions.ts';
import { changesNothing } from '../../../core/api/request.ts';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { Refused } from '../../../core/run/errors.ts';
import { staticPodsOf } from '../../../core/run/records.ts';
import { hasEnded, lockedBy, type Run } from '../../../core/run/run.ts';
import { chooseSnapshot } from '../../../core/run/snapshots.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { logger } from '../../runtime/lambda.ts';
import { reclaim, tend } from './executions.ts';

/** Returns why the order is refused, if it is. A restore that is accepted has the cluster's lock name its run again. */
async function admitOrder(runs: Runs, run: Run, order: Order) {
  const refusal = whyRefuse(order, run, run.lease === undefined);
  if (refusal || order.verb !== 'restore') return refusal;
  const snapshot = chooseSnapshot(await runs.recordsOf(run.id).list('snapshot'), order.snapshot);
  if (!snapshot) return `Run ${run.id} took no snapshot${order.snapshot ? ` ${order.snapshot}` : ''}.`;
  const [node] = await runs.recordsOf(run.id).controlPlane();
  if (node && staticPodsOf(node).length < COMPONENTS.length)
    return `replank restores only a control plane of static pods with stacked etcd. Restore ${snapshot.url} with etcdutl, as docs/recovery.md says.`;
  const claim = await runs.takeCluster(run);
  return 'holder' in claim ? Object.values(lockedBy(claim.holder)).join(' ') : undefined;
}

/** Ends a run where it is, and so frees its cluster. Nothing in the cluster changes. */
async function unlock(runs: Runs, run: Run, order: Order) {
  // Once more, since the run may have got an execution between a first delivery and this one.
  const refusal = whyRefuse(order, run, run.lease === undefined);
  if (refusal) throw new Refused(refusal);
  const lines = [run.outcome?.message, `It was ${run.state}, and was ended by an ${describeOrder(order)}`];
  const message = lines.filter(Boolean).join('\n');
  await runs.end(run, { state: 'aborted', message }, { reason: 'unlock-ordered', lease: undefined, obeyed: order.id });
}

/** A run that would have gone on by itself now waits for a resume. */
export async function hold(runs: Runs, run: Run, order: Order) {
  const outcome = {
    state: 'parked',
    message: `The run no longer goes on by itself, since a ${describeOrder(order)}`,
  } as const;
  await runs.update(run, { awaiting: undefined, reason: 'pause-ordered', outcome, obeyed: order.id });
}

/** Journals an order with its answer. */
export async function enterOrder(runs: Runs, run: Run, given: Omit<Order, 'runId' | 'at' | 'refusal'>) {
  const order = { ...given, runId: run.id, at: new Date().toISOString() };
  return runs.journalOf(run.request.cluster).add({ ...order, refusal: await admitOrder(runs, run, order) });
}

/** Leaves a journalled order for the run to find, and sees that the run has an execution. */
export async function deliverOrder(runs: Runs, run: Run, order: Order) {
  logger.info(`Order: ${describeOrder(order)}`, {
    runId: run.id,
    cluster: run.request.cluster,
    refusal: order.refusal,
  });
  const records = runs.recordsOf(run.id);
  const latest = await records.find('order');
  // A repeat of an order must not replace one that came after it.
  if (!order.refusal && (!latest || latest.at <= order.at)) {
    await records.put('order', '', order);
    if (order.verb === 'unlock' && run.obeyed !== order.id) return unlock(runs, run, order);
    if (order.verb === 'pause' && hasEnded(run) && run.awaiting) return hold(runs, run, order);
  }
  await tend(runs, run);
  if (order.refusal) throw new Refused(order.refusal);
}

/** An order from the queue. A repeat goes to the same run as the first did, and has the same answer. */
export async function takeOrder(
  runs: Runs,
  { cluster, runId, version: _, ...detail }: OrderDetail & Pick<Order, 'snapshot'>,
  given: Pick<Order, 'id' | 'verb' | 'by' | 'source'>,
) {
  const earlier = await runs.journalOf(cluster).find(given.id);
  const id = earlier?.runId ?? runId;
  const found = await (id ? runs.find(id) : runs.lastOf(cluster));
  if (found?.request.cluster !== cluster || changesNothing(found.request)) {
    throw new Refused(`"${cluster}" has had no run${id ? ` ${id}` : ''}. Look at \`replank status\`.`);
  }
  const run = await reclaim(runs, found);
  await deliverOrder(runs, run, earlier ?? (await enterOrder(runs, run, { ...given, ...detail })));
}
