import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import type { Options } from '../invocation.ts';
import { withSession } from '../session.ts';
import { columns, print, printJson } from '../terminal.ts';

const MARKS = { ok: '✓', failed: '✗', skipped: '-' };

export const doctorCommand = (name: string, options: Options) =>
  withSession(name, options, async (session) => {
    const { run } = await requestAndFollow(session, { cluster: name, diagnoseOnly: true });
    const diagnosis = await session.runs.recordsOf(run.id).find('diagnosis');
    if (!diagnosis) throw new Error(`The diagnosis itself failed: ${run.errors.join('\n')}`);
    const rows = diagnosis.checks.flatMap((check) => [
      [`${MARKS[check.state]} ${check.name}`, check.detail],
      ...(check.remedy ? [['', `Fix: ${check.remedy}`]] : []),
    ]);
    if (options.output === 'json') printJson({ cluster: name, ...diagnosis });
    else print(columns(rows));
    return EXIT_CODES[run.state];
  });
