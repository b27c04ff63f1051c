import { Refused } from '../../lambdas/model/errors.ts';
import { declined } from '../ending.ts';
import { Declined } from '../exit-codes.ts';
import { type OrderOptions, requireConfirmable } from '../invocation.ts';
import { giveAndFollow, withLatestRun } from '../orders.ts';
import { ask, duration, say, secondsBetween } from '../terminal.ts';

export const restoreCommand = (name: string, options: OrderOptions & { run?: string }) =>
  withLatestRun('restore', name, options, async (session) => {
    const { runs } = session;
    const runId = options.run ?? (await runs.journalOf(name).runWithLatestSnapshot());
    if (runId === undefined) throw new Declined(`No run has taken a snapshot of ${name}.`);
    const [run, snapshot] = await Promise.all([runs.find(runId), runs.recordsOf(runId).find('snapshot')]);
    if (run?.request.cluster !== name)
      throw new Refused(`${name} has had no run "${runId}". Leave --run out for its latest snapshot.`);
    if (!snapshot) throw new Declined(`Run ${runId} took no snapshot. Leave --run out for the latest one.`);

    const age = secondsBetween(snapshot.takenAt, session.now());
    const days = run.settings.backupRetentionDays;
    say(`The snapshot of run ${runId} is ${duration(age)} old: it was taken at ${snapshot.takenAt}.`);
    if (age > days * 86_400) say(`That is past its retention of ${days} days, so it may be gone.`);
    say(`Restoring it stops every API server of ${name}, and loses every write since then.\n`);
    requireConfirmable(options);
    if (!options.yes && (await ask("Type the cluster's name to restore it:")) !== name) return declined();
    return giveAndFollow(session, 'restore', run, options);
  });
