import type { Component } from './components.ts';
import type { ControlPlaneNode, Swap } from './records.ts';
import type { Direction } from './steps.ts';
import type { Expectation } from './witness.ts';

/** What a component should be running once it has been changed in this direction. */
export function expectationFor(
  node: ControlPlaneNode,
  component: Component,
  direction: Direction,
  swap?: Swap,
): Expectation {
  const { before, after = before } = node.controlPlane.manifests[component];
  if (direction === 'back' && !swap?.stays) return before;
  // With the same image, the kubelet may find the same pod in the new bytes. It has been restarted all the same.
  return { ...after, staleHash: after.image === before.image ? undefined : swap?.hashBefore };
}
