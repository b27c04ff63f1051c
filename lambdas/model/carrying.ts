import type { ControlPlaneNode } from './records.ts';

type Manifests = ControlPlaneNode['controlPlane']['manifests']['etcd'];
type Manifest = Manifests['before'];

/**
 * For a component that an earlier attempt swapped: its manifests if it is still upgraded, so that a rollback goes all
 * the way to where the run began. Nothing if it is back on its old image, in which case whatever is live now, repaired
 * by hand or not, is what this attempt goes back to.
 */
export function carriedOver(original: Manifest, live: Manifest, rendered: Manifest): Manifests | undefined {
  if (live.digest === original.digest) return undefined;
  const placed = live.digest === rendered.digest;
  const isUpgraded = placed || (live.image === rendered.image && live.image !== original.image);
  return isUpgraded ? { before: original, after: rendered, placed } : undefined;
}
