import { StepFailed } from '../../core/run/errors.ts';
import { staticPodsOf, swapKey } from '../../core/run/records.ts';
import { backupFolderOf, lockedBy } from '../../core/run/run.ts';
import { onEach } from '../../core/together.ts';
import { inHand } from '../control-plane/context.ts';
import { done, type StepFunction } from '../runtime/step.ts';

/**
 * Begins an attempt, with a backup folder of its own: a backup is written once, and a file that was repaired since
 * needs a new one. The backups of components that stay upgraded are copied over.
 */
export const carryBackups: StepFunction = async (context) => {
  const { run, runs, records, hosts, all, step } = await inHand(context);
  // A run that is restored from may have let go of its cluster, and another may have come for it at the same moment.
  const claim = await runs.takeCluster(run);
  if ('holder' in claim) throw new StepFailed(lockedBy(claim.holder).message);

  // A restore puts back the manifests that it finds, whichever version they are.
  if (step.phase === 'restore') {
    for (const swap of await records.swaps()) {
      await records.put('swap', swapKey(swap.instanceId, swap.component), { ...swap, undone: true });
    }
  }
  const attempt = run.attempt + 1;
  const NEXT_BACKUP = backupFolderOf({ ...run, attempt });
  await onEach(all, async (node) => {
    const COMPONENTS = (await records.swaps(node.instanceId)).map(({ component }) => component).join(' ');
    await hosts.run(node, 'carry-backups', { NEXT_BACKUP, STATIC: staticPodsOf(node).join(' '), COMPONENTS });
  });
  return done(`attempt ${attempt}`, { attempt });
};
