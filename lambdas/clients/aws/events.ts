import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { EVENT_SOURCE } from '../../../core/api/state-changes.ts';
import { CLIENT_CONFIG, environment } from './client.ts';

const events = new EventBridgeClient(CLIENT_CONFIG);

export async function putEvent(DetailType: string, detail: object) {
  const entry = { EventBusName: environment('BUS'), Source: EVENT_SOURCE, DetailType, Detail: JSON.stringify(detail) };
  // PutEvents succeeds even when an entry fails.
  const { FailedEntryCount, Entries: [result] = [] } = await events.send(new PutEventsCommand({ Entries: [entry] }));
  if (FailedEntryCount) throw new Error(`EventBridge refused an event: ${result?.ErrorCode} ${result?.ErrorMessage}`);
}
