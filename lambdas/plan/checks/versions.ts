import type { Finding } from '../../../core/api/findings.ts';
import { minorOf } from '../../../core/policy/hops.ts';
import { checkTarget, checkVersionSkew } from '../../../core/policy/skew.ts';
import { compareVersions, minorsBetween, tagOf } from '../../../core/policy/version.ts';
import { type ControlPlaneFacts, runningIn } from '../facts/control-plane-facts.ts';
import type { UpgradePathFacts } from '../facts/upgrade-path.ts';
import { checkGroups } from './groups.ts';

export function checkVersions(facts: ControlPlaneFacts) {
  const { to } = facts;
  const running = runningIn(facts);
  const [oldest = to] = running
    .flatMap(({ component, version }) => (component === 'kube-apiserver' ? version : []))
    .sort(compareVersions);
  return checkTarget(to, running, minorsBetween(oldest, to) > 1 ? `v${minorOf(oldest, 1)}.0` : to);
}

/**
 * The first hop must keep to the version skew policy. Nodes and a kube-proxy that replank does not upgrade must keep to
 * it at the final target too.
 */
export function* checkHops(facts: UpgradePathFacts): Iterable<Finding> {
  const { hops, foreign, addons, to } = facts;
  const proxy = addons['kube-proxy'];
  const first = hops[0]?.hop.to ?? to;
  yield* checkTarget(to, [], first);
  yield* checkVersionSkew(first, runningIn(facts));
  yield* checkVersionSkew(
    to,
    foreign.map(({ name, kubelet }) => ({ subject: name, component: 'kubelet', version: kubelet })),
  );
  if (proxy?.otherManager)
    yield* checkVersionSkew(to, [{ subject: 'cluster', component: 'kube-proxy', version: tagOf(proxy.image) }]);
  for (const { hop, sources } of hops.slice(0, -1)) yield* checkGroups({ ...facts, to: hop.to, sources });
}
