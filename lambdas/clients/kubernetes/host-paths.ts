import { posix } from 'node:path';
import type { V1HostPathVolumeSource, V1PodSpec } from '@kubernetes/client-node';

const NOT_FILES = ['Socket', 'CharDevice', 'BlockDevice'];
/** The kernel's own file systems, and the directories whose contents nobody expects to outlive a node. */
const WITHOUT_DATA = ['/proc', '/sys', '/dev', '/run', '/var/run', '/var/log', '/tmp'];

const mayHoldData = ({ path, type = '' }: V1HostPathVolumeSource) =>
  !NOT_FILES.includes(type) &&
  !path.endsWith('.sock') &&
  !WITHOUT_DATA.some((directory) => posix.normalize(`${path}/`).startsWith(`${directory}/`));

/** The paths on the node where a pod can store data: the hostPath volumes that a container mounts without readOnly. */
export function writableHostPaths({ volumes = [], containers = [], initContainers = [] }: Partial<V1PodSpec>) {
  const isWritten = (volume: string) =>
    [...containers, ...initContainers].some(({ volumeMounts = [] }) =>
      volumeMounts.some(({ name, readOnly }) => name === volume && !readOnly),
    );
  return volumes.flatMap(({ name, hostPath }) =>
    hostPath && mayHoldData(hostPath) && isWritten(name) ? hostPath.path : [],
  );
}
