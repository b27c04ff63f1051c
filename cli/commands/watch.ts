import { detachable, detachNotice } from '../detaching.ts';
import { reportOutcome } from '../ending.ts';
import { followThroughWaits } from '../follow.ts';
import type { Options } from '../invocation.ts';
import { latestRun, withSession } from '../session.ts';
import { say } from '../terminal.ts';

export const watchCommand = (name: string, options: Options) =>
  withSession(name, options, async (session) => {
    const run = await latestRun(session);
    say(`Run ${run.id}: ${name}${run.to && ` to ${run.to}`}, in ${session.place}`);
    const end = await detachable(detachNotice(session), () => followThroughWaits(session, run, options.local));
    return reportOutcome(session, end);
  });
