import { awaitAll } from '../../../core/await-all.ts';
import { type Etcd, isPastMinor } from '../../../core/policy/quorum.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { manifestsOf, swapKey } from '../../../core/run/records.ts';
import { withPointOfNoReturn } from '../../../core/run/run.ts';
import { done } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep } from '../context.ts';
import { ensureImages } from '../images.ts';
import { keepEdits } from '../manifest-edits.ts';
import { moveEtcdLeadership } from '../safety-checks.ts';
import { checkBeforeEtcdSwap, placeManifests, recordSwaps } from '../swaps.ts';

/**
 * In a rollback, ends the step without changing the member if etcd's cluster version is too high for the old binary.
 */
async function keepIfPastNoReturn({ run, node, records }: ControlPlaneContext, etcd: Etcd) {
  const old = tagOf(manifestsOf(node, 'etcd').before.image);
  const key = swapKey(node.instanceId, 'etcd');
  const swap = await records.get('swap', key);
  // `stays` is cleared for a member that an earlier recovery kept only to preserve quorum, so it is rolled back now.
  const stays = Boolean(run.noReturn.etcd) || isPastMinor(old, etcd);
  if (stays !== Boolean(swap.stays)) await records.put('swap', key, { ...swap, stays });
  if (!stays) return undefined;
  const reason = `every member has run a newer minor, after which ${old} cannot start.`;
  return done(`etcd stays: ${reason}`, { noReturn: withPointOfNoReturn(run, 'etcd', reason) });
}

export const changeEtcd = controlPlaneStep(async (context) => {
  const { hosts, node, direction } = context;
  let note: string | undefined;
  if (!(await hosts.isInFlight(node, 'swap'))) {
    // With static pods, the images were already checked before the API server was stopped.
    const isMemberRunning =
      direction === 'forward' || (await context.records.find('swap', swapKey(node.instanceId, 'etcd')))?.hashAfter;
    if (node.controlPlane.selfHosted && isMemberRunning) await ensureImages(context, ['etcd']);
    const [[etcd, swaps]] = await awaitAll([
      checkBeforeEtcdSwap(context),
      !context.run.noReturn.etcd && keepEdits(context, ['etcd']),
    ]);
    const kept = direction === 'back' && (await keepIfPastNoReturn(context, etcd));
    if (kept) return kept;
    await recordSwaps(context, swaps);
    note = await moveEtcdLeadership(context, etcd);
  }
  await placeManifests(context, ['etcd']);
  return done(note);
});
