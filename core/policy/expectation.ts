import type { Component } from '../kubeadm/components.ts';
import type { Direction } from '../procedures/steps.ts';
import type { ControlPlaneNode, Swap } from '../run/records.ts';
import { isSelfHosted, manifestsOf } from '../run/records.ts';
import type { Expectation } from './component-status.ts';

/** What a component should be running once it has been changed in this direction. */
export function expectationFor(
  node: ControlPlaneNode,
  component: Component,
  direction: Direction,
  swap?: Swap,
): Expectation {
  const { before, after = before } = manifestsOf(node, component);
  // The node has no manifest of a DaemonSet's pod.
  const place = isSelfHosted(node, component) && { digest: '' };
  if (direction === 'back' && !swap?.stays) {
    const staleDigests = ['', after.digest, swap?.edited?.digest ?? ''];
    return { ...(swap?.edited?.merged ?? before), ...(place || { staleDigests }) };
  }
  if (direction === 'back') return { ...after, staleDigests: [''] };
  // With the same image, the kubelet may find the same pod in the new bytes. It has been restarted all the same.
  return { ...after, ...place, staleHash: after.image === before.image ? undefined : swap?.hashBefore };
}
