import * as z from 'zod';

/** The longest that a stage's Lambda function can run. */
export const CALL_SECONDS = 300;

/** Each poll uses 9 of the 25,000 history events that an execution may have. The rest are left for retries. */
export const CALLS_PER_EXECUTION = 1000;

/** A new execution may take a moment to appear in Step Functions' API. */
const VISIBLE_AFTER_SECONDS = 10;

/** An execution's right to act for a run. */
export const Lease = z.object({
  execution: z.string(),
  takenAt: z.iso.datetime(),
  calls: z.int(),
  /** Set while a Lambda function is running. Stopping an execution does not stop its function. */
  busyUntil: z.iso.datetime().optional(),
  handedOver: z.boolean().optional(),
});
export type Lease = z.infer<typeof Lease>;

export const leaseFor = (execution: string): Lease => ({ execution, takenAt: new Date().toISOString(), calls: 0 });

export const markBusy = (lease: Lease): Lease => ({
  ...lease,
  calls: lease.calls + 1,
  busyUntil: new Date(Date.now() + CALL_SECONDS * 1000).toISOString(),
});

export const markIdle = (lease: Lease): Lease => ({ ...lease, busyUntil: undefined });

/** Whether nothing can act under this lease any more. `status` is absent if Step Functions has no such execution. */
export function hasLapsed({ takenAt, busyUntil }: Lease, status: string | undefined) {
  if (status === undefined) return Date.now() - Date.parse(takenAt) > VISIBLE_AFTER_SECONDS * 1000;
  return status !== 'RUNNING' && (busyUntil === undefined || Date.now() > Date.parse(busyUntil));
}
