import { PULLER_LABEL } from '../../core/kubeadm/components.ts';
import type { ClusterState } from './cluster-state.ts';
import type { Machine } from './machine.ts';
import { REGISTRY, type Shape } from './shape.ts';

const PULL_SECONDS = 10;

export const isUnpullable = ({ unpullable = [], registryDown }: Shape, image: string) =>
  registryDown || unpullable.includes(image.replace(`${REGISTRY}/`, ''));

/** The DaemonSets whose pods run nothing, and only make each kubelet pull images with its own credentials. */
export class Pullers {
  /** Keyed by the nodes that each DaemonSet selects: `control-plane` or `workers`. */
  readonly sets = new Map<string, { images: string[]; createdAt: number }>();

  constructor(private readonly world: ClusterState) {}

  private on(machine: Machine) {
    const set = this.sets.get(machine.isControlPlane ? 'control-plane' : 'workers');
    const hasTried = set && this.world.clock.now() >= set.createdAt + PULL_SECONDS * 1000;
    return machine.isReady && set ? { ...set, hasTried } : undefined;
  }

  tick() {
    for (const machine of this.sets.size > 0 ? this.world.machines : []) {
      const { hasTried, images = [] } = this.on(machine) ?? {};
      for (const image of hasTried ? images : []) if (!isUnpullable(this.world.shape, image)) machine.pull(image);
    }
  }

  podsOn(machine: Machine) {
    const set = this.on(machine);
    if (!set) return [];
    const statusOf = (image: string) => {
      // CRI-O keeps no container whose command does not exist.
      const uncreated = { image, imageID: '', state: { waiting: { reason: 'CreateContainerError' } } };
      if (set.hasTried && machine.has(image))
        return machine.runtime === 'cri-o' ? uncreated : { image, imageID: image };
      const isStuck = set.hasTried && isUnpullable(this.world.shape, image);
      const waiting = isStuck ? { reason: 'ImagePullBackOff', message: 'not found' } : { reason: 'ContainerCreating' };
      return { image, imageID: '', state: { waiting } };
    };
    return [
      {
        metadata: {
          name: `replank-puller-${machine.name}`,
          namespace: 'kube-system',
          labels: { [PULLER_LABEL]: '' },
          ownerReferences: [{ kind: 'DaemonSet', name: 'replank-puller', controller: true }],
        },
        spec: { nodeName: machine.name },
        status: { containerStatuses: set.images.map(statusOf) },
      },
    ];
  }
}
