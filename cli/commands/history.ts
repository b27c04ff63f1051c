import type { Options } from '../invocation.ts';
import { type HistoryEntry, historyOf } from '../run/history.ts';
import { runWithId, withSession } from '../session.ts';
import { columns, moment, print, printJson } from '../terminal.ts';

/** Further lines of a text have their first cells empty, so that none can pass for an entry. */
function rowsOf({ at, runId, kind, by, text, commandId, instanceId }: HistoryEntry) {
  const [first = '', ...more] = text.split('\n');
  const what = commandId ? `${commandId} ${first} (${instanceId})` : `${by ? `by ${by}: ` : ''}${first}`;
  return [[moment(at), runId, kind, what], ...more.map((line) => ['', '', '', line])];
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
