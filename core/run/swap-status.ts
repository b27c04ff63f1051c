interface Manifest {
  image: string;
  digest: string;
}

/**
 * The status of a component that an earlier attempt swapped.
 *
 * - `placed`: the manifest is what this attempt would render, so a rollback can still restore the original.
 * - `undone`: the component has its old image. This attempt rolls back to the live manifest, even if hand-repaired.
 * - `diverged`: the component is upgraded and must change again. A failure then rolls back only to the live manifest.
 */
export function swapStatusOf(original: Manifest, live: Manifest, rendered: Manifest) {
  if (live.digest === original.digest) return 'undone';
  if (live.digest === rendered.digest) return 'placed';
  return live.image === original.image ? 'undone' : 'diverged';
}
