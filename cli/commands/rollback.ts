import { compact } from 'es-toolkit';
import type { Plan } from '../../core/api/plan.ts';
import {
  changesOfRollback,
  crossesMinor,
  UNSUPPORTED_DOWNGRADE,
  whyTooLateToRollBack,
} from '../../core/procedures/rollback/after-success.ts';
import { everyApiServerHasServedNewMinor, type RunProgress } from '../../core/procedures/rollback/progress.ts';
import type { Run } from '../../core/run/run.ts';
import { standsSucceeded } from '../../core/run/run.ts';
import { readRunProgress } from '../../lambdas/clients/store/run-progress.ts';
import { declined } from '../ending.ts';
import { Declined } from '../exit-codes.ts';
import { type ActionOptions, requireConfirmable } from '../invocation.ts';
import { sendAndFollow, withLatestRun } from '../operator-actions.ts';
import { rollbackRowsOf } from '../plan/tables.ts';
import { columns, confirm, say } from '../terminal.ts';

function describeRollback(run: Run, progress: RunProgress, plans: Plan[]) {
  const { noReturn, id } = run;
  const changes = changesOfRollback(run, progress, plans);
  // A run that has not succeeded has made only some of the changes in its plan.
  const hasSucceeded = standsSucceeded(run);
  const rows = rollbackRowsOf(changes.filter(({ method }) => hasSucceeded || method === 'swap'));
  return compact([
    rows.length > 1 ? columns(rows) : `Run ${id} has no manifest to put back.`,
    noReturn.cluster &&
      `${hasSucceeded ? '' : "kubeadm's configuration, the add-ons, the AMIs and every upgraded kubelet go back too. "}Each node whose kubelet goes back is drained again, or replaced.`,
    noReturn.etcd && `etcd passed its point of no return at ${noReturn.etcd.at}: ${noReturn.etcd.reason}`,
    everyApiServerHasServedNewMinor(progress) && UNSUPPORTED_DOWNGRADE,
    hasSucceeded &&
      crossesMinor(progress) &&
      "So the old version is first rehearsed on today's data, and has to read all of it.",
    "etcd's data is kept as it is, so no write is lost.",
  ]).join('\n\n');
}

export const rollbackCommand = (name: string, options: ActionOptions) =>
  withLatestRun('rollback', name, options, async (session, run) => {
    const records = session.runs.recordsOf(run.id);
    const [progress, plans] = await Promise.all([readRunProgress(records, run), records.plans()]);
    const tooLate = run.state === 'succeeded' && whyTooLateToRollBack(run, session.now());
    if (tooLate) throw new Declined(`${tooLate.message} ${tooLate.remedy}`);
    say(`${describeRollback(run, progress, plans)}\n`);
    requireConfirmable(options);
    if (!options.yes && !(await confirm(`Roll ${name} back?`))) return declined();
    return sendAndFollow(session, 'rollback', run, options);
  });
