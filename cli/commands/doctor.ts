import { checkConnection } from '../doctor/connection.ts';
import { checkRoles } from '../doctor/roles.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import type { Options } from '../invocation.ts';
import { withSession } from '../session.ts';
import { columns, print, printJson, say } from '../terminal.ts';

const MARKS = { ok: '✓', failed: '✗', skipped: '-' };

export const doctorCommand = (name: string, options: Options) =>
  withSession(name, options, async (session) => {
    say("Trying each role's permissions, which takes a minute or two and changes nothing.");
    const roles = await checkRoles(session.lambda, name);
    const checks = [...(await checkConnection(session, name, roles.deniedRoles)), ...roles.checks];
    const rows = checks.flatMap((check) => [
      [`${MARKS[check.state]} ${check.name}`, check.detail],
      ...(check.remedy ? [['', `Fix: ${check.remedy}`]] : []),
    ]);
    if (options.output === 'json') printJson({ cluster: name, checks });
    else print(columns(rows));
    return EXIT_CODES[checks.some(({ state }) => state === 'failed') ? 'blocked' : 'planned'];
  });
