import { compact } from 'es-toolkit';
import { entryOf } from '../../core/kubeadm/components.ts';
import { tagOf } from '../../core/policy/version.ts';
import { everyApiServerHasServedNewMinor, type RunProgress } from '../../core/procedures/rollback/progress.ts';
import { isControlPlane } from '../../core/run/records.ts';
import type { Run } from '../../core/run/run.ts';
import { readRunProgress } from '../../lambdas/clients/store/run-progress.ts';
import { declined } from '../ending.ts';
import { type ActionOptions, requireConfirmable } from '../invocation.ts';
import { sendAndFollow, withLatestRun } from '../operator-actions.ts';
import { columns, confirm, say } from '../terminal.ts';

const UNSUPPORTED =
  'Every API server has served on the new minor, from which Kubernetes supports no way back. Objects written since may have fields that the old version drops.';

function describeRollback({ noReturn, id }: Run, progress: RunProgress) {
  const rows = progress.nodes.filter(isControlPlane).flatMap(({ name, instanceId, controlPlane }) =>
    progress.swaps
      .filter((swap) => swap.instanceId === instanceId)
      .map(({ component }) => {
        const { before, after = before } = entryOf(controlPlane.manifests, component);
        const backTo = component === 'etcd' && noReturn.etcd ? 'stays' : tagOf(before.image);
        return [name, component, tagOf(after.image), backTo];
      }),
  );
  return compact([
    rows.length > 0
      ? columns([['WHERE', 'WHAT', 'FROM', 'BACK TO'], ...rows])
      : `Run ${id} has no manifest to put back.`,
    noReturn.cluster &&
      "kubeadm's configuration, the add-ons, the AMIs and every upgraded kubelet go back too. Each such node is drained again, or replaced.",
    noReturn.etcd && `etcd passed its point of no return at ${noReturn.etcd.at}: ${noReturn.etcd.reason}`,
    everyApiServerHasServedNewMinor(progress) && UNSUPPORTED,
    "etcd's data is kept as it is, so no write is lost.",
  ]).join('\n\n');
}

export const rollbackCommand = (name: string, options: ActionOptions) =>
  withLatestRun('rollback', name, options, async (session, run) => {
    say(`${describeRollback(run, await readRunProgress(session.runs.recordsOf(run.id), run))}\n`);
    requireConfirmable(options);
    if (!options.yes && !(await confirm(`Roll ${name} back?`))) return declined();
    return sendAndFollow(session, 'rollback', run, options);
  });
