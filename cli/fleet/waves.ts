import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import { Refused } from '../../core/run/errors.ts';
import { labelSelector } from '../label-selector.ts';

/** Each selector picks a wave from the remaining clusters. Without selectors, the first cluster is a canary. */
export function wavesOf<C extends Pick<ClusterEntry, 'labels'>>(clusters: C[], selectors: string[]) {
  const waves = selectors.length > 0 ? [] : [clusters.slice(0, 1)];
  const left = () => clusters.filter((cluster) => !waves.some((wave) => wave.includes(cluster)));
  for (const text of selectors) {
    const isSelected = labelSelector(text);
    const wave = left().filter(({ labels }) => isSelected(labels));
    // Otherwise a misspelled label would send production first.
    if (wave.length === 0) throw new Refused(`--wave ${text} matches none of the clusters that are left. Correct it.`);
    waves.push(wave);
  }
  return [...waves, left()].filter((wave) => wave.length > 0);
}
