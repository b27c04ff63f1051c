import type { Finding } from '../../../core/api/findings.ts';
import { minorOf } from '../../../core/policy/hops.ts';
import { checkLag, checkTarget } from '../../../core/policy/skew.ts';
import { compareVersions, minorsBetween, tagOf } from '../../../core/policy/version.ts';
import { type Inspection, runningIn } from '../facts/control-plane-facts.ts';
import type { Course } from '../facts/upgrade-path.ts';
import { checkGroups } from './groups.ts';

export function checkVersions(inspection: Inspection) {
  const { to } = inspection;
  const running = runningIn(inspection);
  const [oldest = to] = running
    .flatMap(({ component, version }) => (component === 'kube-apiserver' ? version : []))
    .sort(compareVersions);
  return checkTarget(to, running, minorsBetween(oldest, to) > 1 ? `v${minorOf(oldest, 1)}.0` : to);
}

/** Nodes that replank does not roll, and a kube-proxy that it leaves alone, have to be within reach of the target itself. */
export function* checkHops(course: Course): Iterable<Finding> {
  const { hops, foreign, addons, to } = course;
  const proxy = addons['kube-proxy'];
  const first = hops[0]?.hop.to ?? to;
  yield* checkTarget(to, [], first);
  yield* checkLag(first, runningIn(course));
  yield* checkLag(
    to,
    foreign.map(({ name, kubelet }) => ({ subject: name, component: 'kubelet', version: kubelet })),
  );
  if (proxy?.otherManager)
    yield* checkLag(to, [{ subject: 'cluster', component: 'kube-proxy', version: tagOf(proxy.image) }]);
  for (const { hop, sources } of hops.slice(0, -1)) yield* checkGroups({ ...course, to: hop.to, sources });
}
