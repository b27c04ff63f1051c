import * as z from 'zod';

/** The longest that a stage's function can run. */
export const CALL_SECONDS = 300;

/** A call that waits costs 9 events of the 25,000 that an execution may have. The rest is room for retries. */
export const CALLS_PER_EXECUTION = 1000;

/** Step Functions may take a moment to admit to an execution that it has started. */
const VISIBLE_AFTER_SECONDS = 10;

/** An execution's right to act for a run. */
export const Lease = z.object({
  execution: z.string(),
  takenAt: z.iso.datetime(),
  calls: z.int(),
  /** Set while a function is at work. Stopping an execution does not stop that function. */
  busyUntil: z.iso.datetime().optional(),
  handedOver: z.boolean().optional(),
});
export type Lease = z.infer<typeof Lease>;

export const leaseFor = (execution: string): Lease => ({ execution, takenAt: new Date().toISOString(), calls: 0 });

export const busy = (lease: Lease): Lease => ({
  ...lease,
  calls: lease.calls + 1,
  busyUntil: new Date(Date.now() + CALL_SECONDS * 1000).toISOString(),
});

export const idle = (lease: Lease): Lease => ({ ...lease, busyUntil: undefined });

/** Whether nothing can act under this lease any more. `status` is absent for an execution that is not known. */
export function hasLapsed({ takenAt, busyUntil }: Lease, status: string | undefined) {
  if (status === undefined) return Date.now() - Date.parse(takenAt) > VISIBLE_AFTER_SECONDS * 1000;
  return status !== 'RUNNING' && (busyUntil === undefined || Date.now() > Date.parse(busyUntil));
}
