import type { Options } from '../invocation.ts';
import { type HistoryEntry, historyOf } from '../run/history.ts';
import { runWithId, withSession } from '../session.ts';
import { columns, print, printJson, timestamp } from '../terminal.ts';

/** Continuation lines have empty leading cells, so that no line of a text can be mistaken for an entry. */
function rowsOf({ at, runId, kind, by, text, commandId, instanceId }: HistoryEntry) {
  const [first = '', ...more] = text.split('\n');
  const what = commandId ? `${commandId} ${first} (${instanceId})` : `${by ? `by ${by}: ` : ''}${first}`;
  return [[timestamp(at), runId, kind, what], ...more.map((line) => ['', '', '', line])];
}

export const historyCommand = (name: string, options: Options & { run?: string; commands: boolean }) =>
  withSession(name, options, async (session) => {
    if (options.run !== undefined) await runWithId(session, options.run);
    const entries = await historyOf(session.runs, name, { ...options, evictions: true });
    if (options.output === 'json') printJson({ cluster: name, entries });
    else if (entries.length === 0) print(`${name} has had no run.`);
    else print(columns([['TIME', 'RUN', 'KIND', 'WHAT'], ...entries.flatMap(rowsOf)]));
    return 0;
  });
