import * as z from 'zod';
import { hasEnded, holdsCluster, isIrreversible, type Run } from '../run/run.ts';
import { ClusterName } from './cluster-settings.ts';
import { matching } from './patterns.ts';
import { Amendment, EventVersion, RequestId, RunId } from './request.ts';

/** What an operator can tell a run, and the type of the message that does so. */
export const ORDERS = {
  pause: 'Pause Requested',
  resume: 'Resume Requested',
  abort: 'Abort Requested',
  rollback: 'Rollback Requested',
  commit: 'Commit Requested',
  unlock: 'Unlock Requested',
  restore: 'Restore Requested',
} as const;
export type Verb = keyof typeof ORDERS;
const Verb = z.enum(Object.keys(ORDERS) as Verb[]);

/** A restore loses writes, so no rule on the bus leads to one. */
export const ORDER_EVENTS = [
  ORDERS.pause,
  ORDERS.resume,
  ORDERS.abort,
  ORDERS.rollback,
  ORDERS.commit,
  ORDERS.unlock,
] as const;

export const OrderDetail = z.strictObject({
  version: EventVersion,
  cluster: ClusterName,
  /** It defaults to the cluster's latest run. */
  runId: RunId.optional(),
  reason: z.string().trim().min(1, 'must not be empty').max(1000).optional(),
  /** Of a resume. */
  amendment: Amendment.optional(),
});
export type OrderDetail = z.infer<typeof OrderDetail>;

export const OrderEvent = z.object({
  id: RequestId,
  source: z.string().max(256).optional(),
  'detail-type': z.enum(ORDER_EVENTS),
  detail: OrderDetail,
});
export type OrderEvent = z.infer<typeof OrderEvent>;

const SnapshotId = matching(/^[0-9a-f]{16}(-\d{1,4})?$/, "a snapshot's id, as `replank status` shows it");

export const RestoreMessage = OrderEvent.extend({
  'detail-type': z.literal(ORDERS.restore),
  detail: OrderDetail.required({ runId: true }).extend({
    /** It defaults to the run's snapshot from before its first change. */
    snapshot: SnapshotId.optional(),
  }),
});

/** An order as the journal has it. */
export const Order = z.object({
  id: z.string(),
  verb: Verb,
  runId: z.string(),
  at: z.iso.datetime(),
  /** The IAM principal that put it on the queue, as SQS reports it. */
  by: z.string(),
  /** Of an event, in its sender's own words. */
  source: z.string().optional(),
  reason: z.string().optional(),
  amendment: Amendment.optional(),
  snapshot: z.string().optional(),
  refusal: z.string().optional(),
});
export type Order = z.infer<typeof Order>;

export const verbOf = (type: (typeof ORDERS)[Verb]) => Verb.parse(Verb.options.find((verb) => ORDERS[verb] === type));

/** Why a run cannot be told this now, if it cannot. It is `adrift` if it has lost its execution. */
export function whyRefuse(
  { verb, reason, amendment }: Pick<Order, 'verb' | 'reason' | 'amendment'>,
  run: Run,
  adrift = false,
) {
  const { id, state, noReturn, request } = run;
  const isRunning = !hasEnded(run);
  const stopFirst = `Run ${id} is still running. Stop it first, with \`replank pause ${request.cluster}\`.`;
  if (amendment && verb !== 'resume') return 'Only a resume takes an amendment.';
  if (amendment && isRunning) return `${stopFirst} Then resume it with these.`;
  if (verb === 'restore') return isRunning ? stopFirst : undefined;
  if (!holdsCluster(run))
    return `Run ${id} has ended as ${state}, so there is nothing to ${verb === 'rollback' ? 'roll back' : verb}.`;
  if (verb === 'commit' && (isRunning || run.soak !== 'on'))
    return `Run ${id} is not parked for a soak, so there is nothing to commit. ${isRunning ? 'Wait for it.' : `\`replank resume ${request.cluster}\` goes on with it.`}`;
  if (verb === 'pause' && !isRunning && !run.awaiting) return `Run ${id} is ${state} already.`;
  if (verb === 'unlock' && isRunning && !adrift) return stopFirst;
  if (verb === 'unlock' && !reason) return 'An unlock goes on record with its reason. Give one.';
  if (verb === 'rollback' && noReturn.cluster && isIrreversible(run)) {
    return (
      `Run ${id} passed its point of no return at ${noReturn.cluster.at}: ${noReturn.cluster.reason} ` +
      'It has no old manifests and saved objects that lead back to before that. ' +
      `Repair what stands in the way and \`replank resume ${request.cluster}\`, end the run with \`replank abort ${request.cluster}\`, ` +
      `or get etcd's data back with \`replank restore ${request.cluster}\`.`
    );
  }
  return undefined;
}

/** Whether an order that is pending sets a run going that has ended. The dispatcher itself carries out the other two. */
export const wakes = (order: Order | undefined, run: Run): order is Order =>
  order !== undefined &&
  order.verb !== 'unlock' &&
  order.verb !== 'pause' &&
  hasEnded(run) &&
  whyRefuse(order, run) === undefined;

export const describeOrder = ({ verb, by, source, reason }: Order) =>
  `${verb} by ${by}${source ? ` from ${source}` : ''}${reason ? `: ${reason}` : ''}`;
