import { consoleUrlOf } from '../../../core/api/console-url.ts';
import { categoryOf, summaryOf } from '../../../core/api/notifications.ts';
import { describeChange, needsPerson, STATE_CHANGED, type StateChangedEvent } from '../../../core/api/state-changes.ts';
import type { Run } from '../../../core/run/run.ts';
import { environment } from '../../clients/aws/client.ts';
import { putEvent } from '../../clients/aws/events.ts';
import type { Runs } from '../../clients/store/runs.ts';

/**
 * Journals and publishes each change of a run's state at least once. A stage only stores the change, so that a rollback
 * never waits for EventBridge. The record `announced` holds the last sequence number that was published.
 */
export async function publishStateChanges(runs: Runs, { id: runId, request, intent, to, hop, changes }: Run) {
  const { cluster, kind = intent.kind } = request;
  const records = runs.recordsOf(runId);
  const last = (await records.find('announced'))?.sequence ?? 0;
  for (const { execution, ...change } of changes.filter(({ sequence }) => sequence > last)) {
    const { sequence, at } = change;
    const text = describeChange(change);
    await runs
      .journalOf(cluster)
      .addEntry(`state-${String(sequence).padStart(6, '0')}`, { kind: 'state', runId, at, text });
    if (intent.to && hop && ['succeeded', 'rolled-back', 'aborted'].includes(change.state))
      await runs.journalOf(cluster).saveEndOfUpgrade(to, { runId, state: change.state });
    const consoleUrl = consoleUrlOf(execution ?? environment('STATE_MACHINE'));
    await putEvent(STATE_CHANGED, {
      version: 1,
      cluster,
      runId,
      kind,
      to: to || undefined,
      ...change,
      needsPerson: needsPerson(change),
      category: categoryOf(change),
      summary: summaryOf(change),
      consoleUrl,
    } satisfies StateChangedEvent['detail']);
    await records.put('announced', '', { sequence });
  }
}
