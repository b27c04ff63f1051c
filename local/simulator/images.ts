/** Pulling images, by the container runtime directly or by the kubelet for a puller pod. */
import { COMPONENTS, KUBERNETES_COMPONENTS } from '../../core/kubeadm/components.ts';
import { addonImages, readConfigFile, renderManifests } from './kubeadm.ts';
import type { Operations } from './operation.ts';
import { isUnpullable } from './pullers.ts';
import type { Shape } from './shape.ts';

/** The runtime's error for an image that it cannot pull. A private registry hides whether the image exists. */
export function pullError(shape: Shape, image: string) {
  if (shape.privateRegistry) return `${image}: 401 Unauthorized`;
  return isUnpullable(shape, image) ? `${image}: not found` : undefined;
}

export const imageOperations = {
  async prepull({ clock, shape }, node, { CONFIG, VERSION }) {
    await clock.after(20);
    const config = readConfigFile(CONFIG);
    const manifests = renderManifests(config);
    const images = [
      ...(config.etcd ? COMPONENTS : KUBERNETES_COMPONENTS).map((each) => manifests[each].image),
      ...Object.values(addonImages(VERSION)),
    ];
    const refusals = images.flatMap((image) => (node.has(image) ? [] : (pullError(shape, image) ?? [])));
    return { refusal: refusals[0] ?? '' };
  },
  async 'ensure-images'({ shape }, node, { IMAGES }) {
    const missing = IMAGES.split(' ').filter((image) => !node.has(image) && !shape.privateRegistry);
    const refused = missing.find((image) => pullError(shape, image));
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
