import { componentsIn } from '../../core/kubeadm/components.ts';
import { manifestsOf } from '../../core/run/records.ts';
import type { InHand } from './context.ts';

/**
 * A kubelet collects images that nothing runs, so those that this node is about to need are looked for once more, and
 * pulled if they are gone, while it still serves. Forwards that includes the old ones, which are the way back.
 */
export async function ensureImages(
  { hosts, node, direction, run }: InHand,
  components = componentsIn(node.controlPlane.manifests),
) {
  const { criSocket = '' } = node.controlPlane;

  const images = components.flatMap((component) => {
    const { before, after = before } = manifestsOf(node, component);
    if (component === 'etcd' && run.noReturn.etcd) return [after.image];
    return direction === 'forward' ? [before.image, after.image] : [before.image];
  });
  const { pulled } = await hosts.run(node, 'ensure-images', {
    CRI_SOCKET: criSocket,
    IMAGES: [...new Set(images)].join(' '),
  });
  return pulled.length > 0 ? `pulled ${pulled.join(', ')} again` : undefined;
}
