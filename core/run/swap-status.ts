interface Manifest {
  image: string;
  digest: string;
}

/**
 * What has become of a component that an earlier attempt swapped.
 *
 * - `placed`: it is as this attempt would leave it, so a rollback can still go to where the run began.
 * - `undone`: it is on its old image. What is live now, repaired by hand or not, is what this attempt goes back to.
 * - `diverged`: it is upgraded and has to change again. A failure must then go back to what is live, and no further.
 */
export function fateOf(original: Manifest, live: Manifest, rendered: Manifest) {
  if (live.digest === original.digest) return 'undone';
  if (live.digest === rendered.digest) return 'placed';
  return live.image === original.image ? 'undone' : 'diverged';
}
