import { minorsBetween, tagOf } from '../../model/version.ts';
import type { Rendering } from './rendering.ts';

/** Kubernetes' image 3.6.4-0 cannot restore a snapshot. The next image can in its place, if it writes the same minor's format. */
export function restoreImageOf({ missingRestorer, live, next }: Rendering['controlPlane'][number]) {
  const [from = '', to = ''] = [live.etcd?.image, next.etcd?.image];
  return missingRestorer && to !== from && minorsBetween(tagOf(from), tagOf(to)) === 0 ? to : undefined;
}
