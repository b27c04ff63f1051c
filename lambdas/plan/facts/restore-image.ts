import { compareVersions, minorsBetween, tagOf } from '../../../core/policy/version.ts';
import type { Rendering } from './rendered-manifests.ts';

/** The first that can raise a restored cluster's revision. */
const BUMPS_REVISION = '3.5.10';

/** Neither an earlier image nor 3.6.4-0 can restore a snapshot. The next one can in its place, if it writes the same minor's format. */
export function restoreImageOf({ missingRestorer, live, next }: Rendering['controlPlane'][number]) {
  const [from = '', to = ''] = [live.etcd?.image, next.etcd?.image];
  const cannot = missingRestorer || compareVersions(tagOf(from), BUMPS_REVISION) < 0;
  return cannot && to !== from && minorsBetween(tagOf(from), tagOf(to)) === 0 ? to : undefined;
}
