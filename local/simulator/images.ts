/** Who can pull an image: the container runtime, or a kubelet for the pod of a DaemonSet that runs nothing. */
import { COMPONENTS, KUBERNETES, PULLER } from '../../core/kubeadm/components.ts';
import { addonImages, readConfigFile, renderManifests } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import type { Operations } from './operation.ts';
import { REGISTRY, type Shape } from './shape.ts';
import type { World } from './world.ts';

const PULL_SECONDS = 10;

const isUnpullable = ({ unpullable = [], registryDown }: Shape, image: string) =>
  registryDown || unpullable.includes(image.replace(`${REGISTRY}/`, ''));

/** Why the runtime cannot pull an image, if it cannot. A private registry does not say whether it has it. */
export function refusalOf(shape: Shape, image: string) {
  if (shape.privateRegistry) return `${image}: 401 Unauthorized`;
  return isUnpullable(shape, image) ? `${image}: not found` : undefined;
}

export class Pullers {
  /** By the nodes that each DaemonSet selects. */
  readonly sets = new Map<string, { images: string[]; createdAt: number }>();

  constructor(private readonly world: World) {}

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
          labels: { [PULLER]: '' },
          ownerReferences: [{ kind: 'DaemonSet', name: 'replank-puller', controller: true }],
        },
        spec: { nodeName: machine.name },
        status: { containerStatuses: set.images.map(statusOf) },
      },
    ];
  }
}

export const imageOperations = {
  async prepull({ clock, shape }, node, { CONFIG, VERSION }) {
    await clock.after(20);
    const config = readConfigFile(CONFIG);
    const manifests = renderManifests(config);
    const images = [
      ...(config.etcd ? COMPONENTS : KUBERNETES).map((each) => manifests[each].image),
      ...Object.values(addonImages(VERSION)),
    ];
    const refusals = images.flatMap((image) => (node.has(image) ? [] : (refusalOf(shape, image) ?? [])));
    return { refusal: refusals[0] ?? '' };
  },
  async 'ensure-images'({ shape }, node, { IMAGES }) {
    const missing = IMAGES.split(' ').filter((image) => !node.has(image) && !shape.privateRegistry);
    const refused = missing.find((image) => refusalOf(shape, image));
    if (refused) throw new Error(`The node no longer has ${refused}, and could not pull it.`);
    for (const image of missing) node.pull(image);
    return { pulled: missing.join('\n') };
  },
  async 'start-pullers'({ pullers, clock }, node, { NODES, IMAGES }) {
    node.requireApiServer();
    pullers.sets.set(NODES, { images: IMAGES.split(' '), createdAt: clock.now() });
    return {};
  },
  async 'remove-pullers'({ pullers, clock }, node) {
    node.requireApiServer();
    await clock.after(1);
    pullers.sets.clear();
    return {};
  },
} satisfies Partial<Operations>;
