/** The names that volumes have in a Node's status.volumesAttached. */
import type { V1PersistentVolumeSpec } from '@kubernetes/client-node';

type Source = Pick<V1PersistentVolumeSpec, 'awsElasticBlockStore' | 'iscsi' | 'fc'> & {
  csi?: { driver: string; volumeHandle?: string };
};

const EBS_DRIVER = 'kubernetes.io/csi/ebs.csi.aws.com';

/** The name of a PersistentVolume or an inline volume in that list. NFS and inline CSI volumes are not listed. */
export function attachmentNameOf({ csi, awsElasticBlockStore: ebs, iscsi, fc }: Source) {
  if (csi?.volumeHandle) return `kubernetes.io/csi/${csi.driver}^${csi.volumeHandle}`;
  // The CSI driver attaches in-tree EBS volumes too, by their id without the zone.
  if (ebs) return `${EBS_DRIVER}^${ebs.volumeID.split('/').at(-1)}`;
  if (iscsi) return `kubernetes.io/iscsi/${iscsi.targetPortal}:${iscsi.iqn}:${iscsi.lun}`;
  if (fc?.targetWWNs?.length) return `kubernetes.io/fc/[${fc.targetWWNs.join(' ')}]:${fc.lun}`;
  return fc?.wwids && `kubernetes.io/fc/[${fc.wwids.join(' ')}]`;
}
