import { blocker, type Finding } from '../../../model/plan.ts';
import type { Inspection } from '../inspection.ts';

/** etcd's members and the control-plane nodes are the same set, and all are healthy voters. */
export function* checkEtcdMembers({ controlPlane, etcd }: Inspection): Iterable<Finding> {
  for (const { name, member, etcdUrl } of controlPlane) {
    if (member?.healthy && !member.learner) continue;
    yield blocker(
      'etcd-member-unhealthy',
      name,
      `No healthy, voting etcd member answers at ${etcdUrl}.`,
      'Repair it first.',
    );
  }
  for (const { id, name } of etcd.members) {
    if (controlPlane.some((node) => node.member?.id === id || node.live.etcd.flags.get('name') === name)) continue;
    const hex = BigInt(id).toString(16);
    yield blocker(
      'etcd-member-without-node',
      name || hex,
      'etcd lists this member, and no control-plane node runs it. It counts towards quorum all the same.',
      `If its node is gone for good, run \`etcdctl member remove ${hex}\`.`,
    );
  }
}
