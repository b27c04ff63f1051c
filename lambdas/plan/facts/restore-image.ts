import { compareVersions, minorsBetween, tagOf } from '../../../core/policy/version.ts';
import type { InspectedNode } from './control-plane-facts.ts';
import type { RenderedNode } from './rendered-manifests.ts';

/** The first etcd version that can bump the revision of a restored cluster. */
const BUMPS_REVISION = '3.5.10';

/** An older image cannot restore a snapshot, and neither can 3.6.4-0. */
export const imageCannotRestore = ({ missingRestorer, live }: InspectedNode) =>
  missingRestorer !== '' || compareVersions(tagOf(live.etcd?.image ?? ''), BUMPS_REVISION) < 0;

/** In that case the upgrade's new image is used instead, if it is of the same minor and so writes the same format. */
export function restoreImageOf(node: RenderedNode) {
  const [from = '', to = ''] = [node.live.etcd?.image, node.next.etcd?.image];
  return imageCannotRestore(node) && to !== from && minorsBetween(tagOf(from), tagOf(to)) === 0 ? to : undefined;
}
