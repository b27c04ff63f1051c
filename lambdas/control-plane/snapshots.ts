import type { InHand } from './member.ts';

export const takeSnapshot = ({ hosts, node }: InHand) =>
  hosts.run(node, node.controlPlane.etcd ? 'snapshot' : 'snapshot-external', {});
