import { requireFollower, requireSpare } from '../../control-plane/gate.ts';
import { inHand } from '../../control-plane/member.ts';
import { placeManifests, recordSwaps } from '../../control-plane/swaps.ts';
import { swapKey } from '../../model/records.ts';
import { minorsBetween, tagOf } from '../../model/version.ts';
import { done, type StepFunction } from '../../stage/stage.ts';

export const changeEtcd: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { hosts, node, records, direction } = hand;
  let note: string | undefined;
  if (!(await hosts.hasSent(node, 'swap'))) {
    const etcd = await requireSpare(hand);
    const old = tagOf(node.controlPlane.manifests.etcd.before.image);
    if (direction === 'back' && minorsBetween(old, etcd.clusterVersion ?? old) > 0) {
      const key = swapKey(node.instanceId, 'etcd');
      await records.put('swap', key, { ...(await records.get('swap', key)), stays: true });
      return done(`etcd stays: its cluster version has risen to ${etcd.clusterVersion}, on which ${old} cannot start`);
    }
    await recordSwaps(hand, ['etcd']);
    note = await requireFollower(hand, etcd);
  }
  await placeManifests(hand, ['etcd']);
  return done(note);
};
