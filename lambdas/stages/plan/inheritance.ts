import { carriedOver } from '../../model/carrying.ts';
import type { Component } from '../../model/components.ts';
import type { Manifest } from '../../model/manifest.ts';
import { type ControlPlaneNode, type Swap, swapKey } from '../../model/records.ts';
import type { Records } from '../../store/records.ts';
import type { Rendering } from './rendering.ts';

export const gist = ({ image, digest }: Manifest) => ({ image, digest });

/** What a plan takes over from the run's earlier attempts, in the light of what it has just seen. */
export async function inherit(records: Records, { controlPlane, mirrorOf }: Rendering) {
  const [earlier, swaps] = await Promise.all([records.controlPlane(), records.swaps()]);
  const manifests = new Map<string, ControlPlaneNode['controlPlane']['manifests'][Component]>();
  const revised = swaps.map((swap): [string, Swap] => {
    const { instanceId, component } = swap;
    const key = swapKey(instanceId, component);
    const original = earlier.find((each) => each.instanceId === instanceId)?.controlPlane.manifests[component].before;
    const node = controlPlane.find(({ instance }) => instance.id === instanceId);
    const carried =
      original && node && carriedOver(original, gist(node.live[component]), gist(node.rendered[component]));
    if (!carried) return [key, { ...swap, undone: true }];
    manifests.set(key, carried);
    // A kubelet's upgrade gives a pod another hash.
    return [key, { ...swap, hashAfter: carried.placed ? mirrorOf(node.name, component)?.hash : undefined }];
  });
  return { manifests, swaps: revised };
}
export type Inheritance = Awaited<ReturnType<typeof inherit>>;
