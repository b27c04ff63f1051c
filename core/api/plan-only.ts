import { Refused } from '../run/errors.ts';
import type { ClusterSettings } from './cluster-settings.ts';
import type { UpgradeRequest } from './request.ts';

export const ONLY_PLANS = 'This deployment only plans. To let it change clusters, remove "planOnly" and deploy again.';

/** A deployment with `planOnly` takes no request but a plan or a diagnosis. */
export function requireAllowedBy(settings: Pick<ClusterSettings, 'planOnly'>, request: UpgradeRequest) {
  if (settings.planOnly && !request.planOnly && !request.diagnoseOnly) throw new Refused(ONLY_PLANS);
}
