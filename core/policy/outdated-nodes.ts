/** Which nodes have yet to get a run's version or AMI. The plan and the pools' rollouts go by the same rules. */

import { minorsBetween, sameVersion } from './version.ts';

/** What the nodes of a replaced pool are to come from. */
export interface NodeSource {
  ami?: string;
  /** Nodes with another AMI are replaced, even if they run the target version. */
  replacesOthers?: boolean;
  /** The AMI was not chosen for one patch release, so its kubelet may be any patch of the target's minor. */
  decidesPatch?: boolean;
}

export const isKubeletAt = (kubelet: string, to: string, { decidesPatch }: NodeSource = {}) =>
  decidesPatch ? minorsBetween(kubelet, to) === 0 : sameVersion(kubelet, to);

export function isOutdated(kubelet: string, imageId: string | undefined, to: string, source: NodeSource = {}) {
  const hasOtherAmi = source.ami !== undefined && imageId !== source.ami;
  if (sameVersion(kubelet, to)) return hasOtherAmi && source.replacesOthers === true;
  return hasOtherAmi || !isKubeletAt(kubelet, to, source);
}

/** A rollback that takes the API servers from `to` back to `from` takes this kubelet back too. */
export const mustBeDowngraded = (kubelet: string, { from, to }: { from: string; to: string }) =>
  sameVersion(kubelet, to) || minorsBetween(from, kubelet) > 0;
