import { type Finding, finding } from '../../../core/api/findings.ts';
import type { ControlPlaneFacts } from '../facts/control-plane-facts.ts';

/** etcd's members and the control-plane nodes are the same set, and all are healthy voters. */
export function* checkEtcdMembers({ controlPlane, dead, etcd }: ControlPlaneFacts): Iterable<Finding> {
  if (!etcd) return;
  for (const { name, member, etcdUrl } of controlPlane) {
    if (member?.healthy || member?.learner) continue;
    yield finding(
      'etcd-member-unhealthy',
      name,
      `No healthy etcd member answers at ${etcdUrl}.`,
      `Repair the etcd member on ${name} first.`,
    );
  }
  for (const { id, name, learner } of etcd.members) {
    const hex = BigInt(id).toString(16);
    if (learner) {
      yield finding(
        'etcd-learner',
        name || hex,
        `The etcd member ${name || hex} is a learner, as happens when a join stops half way.`,
        `Finish its join with \`etcdctl member promote ${hex}\`, or run \`etcdctl member remove ${hex}\`.`,
      );
      continue;
    }
    if (dead.some((node) => node.name === name)) continue;
    if (controlPlane.some((node) => node.member?.id === id || node.live.etcd?.flags.get('name') === name)) continue;
    yield finding(
      'etcd-member-without-node',
      name || hex,
      `etcd lists the member ${name || hex}, and no control-plane node runs it. It still counts towards quorum.`,
      `If its node is gone for good, run \`etcdctl member remove ${hex}\`.`,
    );
  }
}
