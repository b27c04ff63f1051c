import type { ControlPlaneNode } from '../model/records.ts';

/** What etcdutl must be told to make a data folder for this node's member of the cluster. */
export const membershipOf = ({ controlPlane: { etcd } }: ControlPlaneNode, all: ControlPlaneNode[]) => ({
  DATA_DIR: etcd.dataDir,
  NAME: etcd.name,
  PEERS: all.map(({ controlPlane }) => `${controlPlane.etcd.name}=${controlPlane.etcd.peerUrl}`).join(','),
});
