import { uniq } from 'es-toolkit';
import { componentsIn } from '../../core/kubeadm/components.ts';
import { manifestsOf } from '../../core/run/records.ts';
import type { ControlPlaneContext } from './context.ts';

/**
 * The kubelet garbage-collects unused images, so this pulls any missing image again while the node still serves. An
 * upgrade also checks the old images, which a rollback would need.
 */
export async function ensureImages(
  { hosts, node, direction, run }: ControlPlaneContext,
  components = componentsIn(node.controlPlane.manifests),
) {
  const { criSocket = '' } = node.controlPlane;

  const images = components.flatMap((component) => {
    const { before, after = before } = manifestsOf(node, component);
    if (component === 'etcd' && run.noReturn.etcd) return [after.image];
    return direction === 'forward' ? [before.image, after.image] : [before.image];
  });
  // The answer to a command that was sent as the node began to forward is minutes old if it was deregistered after all.
  const attempt = node.forwardingFailure && 'deregistered';
  const { pulled } = await hosts.run(
    node,
    'ensure-images',
    { CRI_SOCKET: criSocket, IMAGES: uniq(images).join(' ') },
    attempt,
  );
  return pulled.length > 0 ? `pulled ${pulled.join(', ')} again` : undefined;
}
