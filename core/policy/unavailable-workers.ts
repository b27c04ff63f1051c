/** A large cluster always has some worker that is down for reasons of its own. That is no reason to stop a run. */

import { sameVersion } from './version.ts';

const SHARE = 0.02;

interface Node {
  isControlPlane: boolean;
  kubelet: string;
  ready: boolean;
}

/**
 * The workers that are not Ready, if they are too few to be a pattern, and otherwise none. Of all workers that is 2%,
 * rounded up, and a fifth at most. Of those at the run's version it is 2%, rounded down, so a canary is never excused.
 */
export function churnAmong<T extends Node>(nodes: T[], version: string): T[] {
  const workers = nodes.filter(({ isControlPlane }) => !isControlPlane);
  const down = workers.filter(({ ready }) => !ready);
  const countUpgraded = (some: T[]) => some.filter(({ kubelet }) => sameVersion(kubelet, version)).length;
  const isPattern =
    down.length > Math.ceil(workers.length * SHARE) ||
    down.length * 5 > workers.length ||
    countUpgraded(down) > countUpgraded(workers) * SHARE;
  return isPattern ? [] : down;
}
