import * as z from 'zod';
import { OperatorActionEvent, RestoreMessage } from './operator-actions.ts';
import { UpgradeRequestedEvent } from './request.ts';

export const EXECUTION_ENDED = 'Step Functions Execution Status Change';
export const APPROVAL_GIVEN = 'Approval Given';
export const SCHEDULED = 'Scheduled Event';

export const Message = z.discriminatedUnion('detail-type', [
  UpgradeRequestedEvent,
  OperatorActionEvent,
  RestoreMessage,
  // These events only prompt the dispatcher to read the table, so their content is ignored.
  z.object({ id: z.string(), 'detail-type': z.enum([EXECUTION_ENDED, APPROVAL_GIVEN, SCHEDULED]) }),
]);
export type Message = z.infer<typeof Message>;
