import { compareVersions, minorsBetween, tagOf } from '../../../core/policy/version.ts';
import type { RenderedNode } from './rendered-manifests.ts';

/** The first etcd version that can bump the revision of a restored cluster. */
const BUMPS_REVISION = '3.5.10';

/**
 * An older image cannot restore a snapshot, and neither can 3.6.4-0. The upgrade's new image is used instead, if it is
 * of the same minor and so writes the same format.
 */
export function restoreImageOf({ missingRestorer, live, next }: RenderedNode) {
  const [from = '', to = ''] = [live.etcd?.image, next.etcd?.image];
  const cannotRestore = missingRestorer || compareVersions(tagOf(from), BUMPS_REVISION) < 0;
  return cannotRestore && to !== from && minorsBetween(tagOf(from), tagOf(to)) === 0 ? to : undefined;
}
