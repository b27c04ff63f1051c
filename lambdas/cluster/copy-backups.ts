import { onEachNode } from '../../core/await-all.ts';
import { StepFailed } from '../../core/run/errors.ts';
import { staticPodsOf, swapKey } from '../../core/run/records.ts';
import { backupFolderOf, lockedBy } from '../../core/run/run.ts';
import { controlPlaneStep } from '../control-plane/context.ts';
import { done } from '../runtime/step.ts';

/**
 * Starts a new attempt with its own backup folder, because a backup is written only once and a file that was repaired
 * since needs a new backup. The backups of components that stay upgraded are copied to the new folder.
 */
export const copyBackups = controlPlaneStep(async ({ run, runs, records, hosts, all }) => {
  // A finished run that is being restored has released its cluster lock, and another run may be taking the lock now.
  const claim = await runs.takeCluster(run);
  if ('holder' in claim) throw new StepFailed(lockedBy(claim.holder).message);

  // A restore puts back whichever manifests are on the node, so the earlier swaps no longer apply.
  if (run.kind === 'restore') {
    for (const swap of await records.swaps()) {
      await records.put('swap', swapKey(swap.instanceId, swap.component), { ...swap, undone: true });
    }
  }
  const attempt = run.attempt + 1;
  const NEXT_BACKUP = backupFolderOf({ ...run, attempt });
  await onEachNode(all, async (node) => {
    const COMPONENTS = (await records.swaps(node.instanceId)).map(({ component }) => component).join(' ');
    await hosts.run(node, 'carry-backups', { NEXT_BACKUP, STATIC: staticPodsOf(node).join(' '), COMPONENTS });
  });
  return done(`attempt ${attempt}`, { attempt });
});
