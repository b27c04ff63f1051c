import type { Component } from '../kubeadm/components.ts';
import type { Direction } from '../procedures/steps.ts';
import { type ControlPlaneNode, isSelfHosted, manifestsOf, type Swap } from '../run/records.ts';
import type { Expectation } from './component-status.ts';

/** What a component should be running after its upgrade or its rollback. */
export function expectationFor(
  node: ControlPlaneNode,
  component: Component,
  direction: Direction,
  swap?: Swap,
): Expectation {
  const { before, after = before } = manifestsOf(node, component);
  // A DaemonSet's pod has no manifest file on the node.
  const noManifest = isSelfHosted(node, component) && { digest: '' };
  if (direction === 'back' && !swap?.stays) {
    const staleDigests = ['', after.digest, swap?.edited?.digest ?? ''];
    return { ...(swap?.edited?.merged ?? before), ...(noManifest || { staleDigests }) };
  }
  if (direction === 'back') return { ...after, staleDigests: [''] };
  // If the image is unchanged, the new manifest may give the same pod hash, although the pod was restarted.
  return { ...after, ...noManifest, staleHash: after.image === before.image ? undefined : swap?.hashBefore };
}
