import { type Etcd, hasLeft } from '../../../core/policy/quorum.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { manifestsOf, swapKey } from '../../../core/run/records.ts';
import { pastNoReturn } from '../../../core/run/run.ts';
import { done, type StepFunction } from '../../runtime/step.ts';
import { type InHand, inHand } from '../context.ts';
import { keepEdits } from '../edits.ts';
import { requireFollower } from '../gate.ts';
import { ensureImages } from '../images.ts';
import { lookBeforeEtcd, placeManifests, recordSwaps } from '../swaps.ts';

/** Leaves a member as it is, if its old version can no longer start. */
async function keepIfRisen({ run, node, records }: InHand, etcd: Etcd) {
  const old = tagOf(manifestsOf(node, 'etcd').before.image);
  const key = swapKey(node.instanceId, 'etcd');
  const swap = await records.get('swap', key);
  // A member that an earlier recovery could not spare goes back now.
  const stays = Boolean(run.noReturn.etcd) || hasLeft(old, etcd);
  if (stays !== Boolean(swap.stays)) await records.put('swap', key, { ...swap, stays });
  if (!stays) return undefined;
  const reason = `every member has run a newer minor, after which ${old} cannot start.`;
  return done(`etcd stays: ${reason}`, { noReturn: pastNoReturn(run, 'etcd', reason) });
}

export const changeEtcd: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { hosts, node, direction } = hand;
  let note: string | undefined;
  if (!(await hosts.isOut(node, 'swap'))) {
    // Elsewhere the images were checked before the API server stopped.
    const isWhole =
      direction === 'forward' || (await hand.records.find('swap', swapKey(node.instanceId, 'etcd')))?.hashAfter;
    if (node.controlPlane.selfHosted && isWhole) await ensureImages(hand, ['etcd']);
    const [etcd, swaps] = await lookBeforeEtcd(hand);
    const kept = direction === 'back' && (await keepIfRisen(hand, etcd));
    if (kept) return kept;
    await keepEdits(hand, ['etcd']);
    await recordSwaps(hand, swaps);
    note = await requireFollower(hand, etcd);
  }
  await placeManifests(hand, ['etcd']);
  return done(note);
};
