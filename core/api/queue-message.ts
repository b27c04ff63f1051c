import * as z from 'zod';
import { GRANTED_MESSAGE } from './grants.ts';
import { OperatorActionEvent, RestoreMessage } from './operator-actions.ts';
import { UpgradeRequestedEvent } from './request.ts';

export const EXECUTION_ENDED = 'Step Functions Execution Status Change';
export const APPROVAL_GIVEN = 'Approval Given';
export const SCHEDULED = 'Scheduled Event';

/** What a person or a pipeline sends. */
export const ClusterMessage = z.discriminatedUnion('detail-type', [
  UpgradeRequestedEvent,
  OperatorActionEvent,
  RestoreMessage,
]);

export const Message = z.discriminatedUnion('detail-type', [
  ...ClusterMessage.options,
  z.object({ id: z.string(), 'detail-type': z.literal(GRANTED_MESSAGE), source: z.string(), detail: ClusterMessage }),
  // These events only prompt the dispatcher to read the table, so their content is ignored.
  z.object({ id: z.string(), 'detail-type': z.enum([EXECUTION_ENDED, APPROVAL_GIVEN, SCHEDULED]) }),
]);
export type Message = z.infer<typeof Message>;
export type ClusterMessage = z.infer<typeof ClusterMessage>;
