import * as z from 'zod';
import { OrderEvent, RestoreMessage } from './operator-actions.ts';
import { UpgradeRequestedEvent } from './request.ts';

export const EXECUTION_ENDED = 'Step Functions Execution Status Change';
export const APPROVAL_GIVEN = 'Approval Given';
export const SCHEDULED = 'Scheduled Event';

/** What the queue carries. */
export const Message = z.discriminatedUnion('detail-type', [
  UpgradeRequestedEvent,
  OrderEvent,
  RestoreMessage,
  // Each is only a reason to look at the table, so nothing in it is read.
  z.object({ id: z.string(), 'detail-type': z.enum([EXECUTION_ENDED, APPROVAL_GIVEN, SCHEDULED]) }),
]);
export type Message = z.infer<typeof Message>;
