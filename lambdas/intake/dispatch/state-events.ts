import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { consoleUrlOf } from '../../../core/api/console-url.ts';
import {
  describeChange,
  EVENT_SOURCE,
  needsPerson,
  STATE_CHANGED,
  type StateChangedEvent,
} from '../../../core/api/state-changes.ts';
import type { Run } from '../../../core/run/run.ts';
import { CLIENT, environment } from '../../clients/aws/client.ts';
import type { Runs } from '../../clients/store/runs.ts';

const events = new EventBridgeClient(CLIENT);

async function publish(detail: StateChangedEvent['detail']) {
  const entry = {
    EventBusName: environment('BUS'),
    Source: EVENT_SOURCE,
    DetailType: STATE_CHANGED,
    Detail: JSON.stringify(detail),
  };
  // An entry that fails does not fail the call.
  const { FailedEntryCount, Entries } = await events.send(new PutEventsCommand({ Entries: [entry] }));
  if (FailedEntryCount)
    throw new Error(`EventBridge refused an event: ${Entries?.[0]?.ErrorCode} ${Entries?.[0]?.ErrorMessage}`);
}

/** Journals and publishes each change of state at least once. A stage only stores it, so no rollback waits for EventBridge. */
export async function announce(runs: Runs, { id: runId, request: { cluster }, to, changes }: Run) {
  const records = runs.recordsOf(runId);
  const last = (await records.find('announced'))?.sequence ?? 0;
  for (const { execution, ...change } of changes.filter(({ sequence }) => sequence > last)) {
    const { sequence, at } = change;
    const text = describeChange(change);
    await runs
      .journalOf(cluster)
      .note(`state-${String(sequence).padStart(6, '0')}`, { kind: 'state', runId, at, text });
    const consoleUrl = consoleUrlOf(execution ?? environment('STATE_MACHINE'));
    await publish({
      version: 1,
      cluster,
      runId,
      to: to || undefined,
      ...change,
      needsPerson: needsPerson(change),
      consoleUrl,
    });
    await records.put('announced', '', { sequence });
  }
}
