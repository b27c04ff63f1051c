import { snapshotIdOf } from '../../core/run/snapshots.ts';
import { describeEnd } from '../ending.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import type { Options } from '../invocation.ts';
import { withSession } from '../session.ts';
import { print, printJson, say } from '../terminal.ts';

export const backupCommand = (name: string, options: Options) =>
  withSession(name, options, async (session) => {
    const { run } = await requestAndFollow(session, { cluster: name, kind: 'backup' });
    const snapshot = await session.runs.recordsOf(run.id).find('snapshot');
    const snapshotId = snapshot && snapshotIdOf(snapshot);
    const { url, takenAt, bytes, sha256 } = snapshot ?? {};
    const { id: runId, state, outcome } = run;
    say(describeEnd(run));
    if (options.output === 'json')
      printJson({ cluster: name, runId, state, message: outcome?.message, snapshotId, url, takenAt, bytes, sha256 });
    else if (snapshotId) print(snapshotId);
    return EXIT_CODES[state];
  });
