import type { Finding } from '../../../model/findings.ts';
import { minorOf } from '../../../model/hops.ts';
import { checkLag, checkTarget } from '../../../model/skew.ts';
import { compareVersions, minorsBetween } from '../../../model/version.ts';
import type { Course } from '../course.ts';
import { type Inspection, runningIn } from '../inspection.ts';
import { checkGroups } from './groups.ts';

export function checkVersions(inspection: Inspection) {
  const { to } = inspection;
  const running = runningIn(inspection);
  const [oldest = to] = running
    .flatMap(({ component, version }) => (component === 'kube-apiserver' ? version : []))
    .sort(compareVersions);
  return checkTarget(to, running, minorsBetween(oldest, to) > 1 ? `v${minorOf(oldest, 1)}.0` : to);
}

/** Nodes that replank does not roll have to be within reach of the target itself. */
export function* checkHops(course: Course): Iterable<Finding> {
  const { hops, foreign, to } = course;
  const first = hops[0]?.hop.to ?? to;
  yield* checkTarget(to, [], first);
  yield* checkLag(first, runningIn(course));
  yield* checkLag(
    to,
    foreign.map(({ name, kubelet }) => ({ subject: name, component: 'kubelet', version: kubelet })),
  );
  for (const { hop, sources } of hops.slice(0, -1)) yield* checkGroups({ ...course, to: hop.to, sources });
}
