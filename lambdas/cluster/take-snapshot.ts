import type { InHand } from '../control-plane/context.ts';

export const takeSnapshot = ({ hosts, node, etcdHttpUrls }: InHand) =>
  node.controlPlane.etcd
    ? hosts.run(node, 'snapshot', {})
    : hosts.run(node, 'snapshot-external', { HTTP_URLS: etcdHttpUrls.join(' ') });
