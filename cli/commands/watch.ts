import { detachable, detachNotice } from '../detaching.ts';
import { reportOutcome } from '../ending.ts';
import { follow } from '../follow.ts';
import type { Options } from '../invocation.ts';
import { latestRun, withSession } from '../session.ts';
import { say } from '../terminal.ts';

export const watchCommand = (name: string, options: Options) =>
  withSession(name, options, async (session) => {
    const run = await latestRun(session);
    say(`Run ${run.id}: ${name}${run.to && ` to ${run.to}`}, in ${session.place}`);
    const { local } = options;
    const end = await detachable(detachNotice(session), () => follow(session, run, { throughWaits: true, local }));
    return reportOutcome(session, end);
  });
