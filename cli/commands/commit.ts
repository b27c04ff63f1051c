import { declined } from '../ending.ts';
import { type ActionOptions, requireConfirmable } from '../invocation.ts';
import { sendAndFollow, withLatestRun } from '../operator-actions.ts';
import { confirm, duration, say, secondsBetween } from '../terminal.ts';

export const commitCommand = (name: string, options: ActionOptions) =>
  withLatestRun('commit', name, options, async (session, run) => {
    const soaked = duration(secondsBetween(run.endedAt ?? run.createdAt, session.now()));
    say(
      `${name} has run ${run.to} emulating ${run.hop?.emulates} for ${soaked}. Once that ends, there is no way back to ${run.hop?.emulates}.\n`,
    );
    requireConfirmable(options);
    if (!options.yes && !(await confirm(`Commit ${name} to ${run.to}?`))) return declined();
    return sendAndFollow(session, 'commit', run, options);
  });
