import type { ControlPlaneContext } from '../control-plane/context.ts';

export const takeSnapshot = ({ hosts, node, etcdHttpUrls }: ControlPlaneContext) =>
  node.controlPlane.etcd
    ? hosts.run(node, 'snapshot', {})
    : hosts.run(node, 'snapshot-external', { HTTP_URLS: etcdHttpUrls.join(' ') });
