import { difference } from 'es-toolkit';
import type { Finding } from '../../../core/api/findings.ts';
import { coversControlPlane, coversNode, coversPool, kindOfChange } from '../../../core/api/scope.ts';
import { checkTarget, checkVersionSkew, firstHopOf } from '../../../core/policy/skew.ts';
import { minorsBetween, tagOf } from '../../../core/policy/version.ts';
import { type ControlPlaneFacts, runningIn } from '../facts/control-plane-facts.ts';
import type { UpgradePathFacts } from '../facts/upgrade-path.ts';
import { checkGroups } from './groups.ts';

export function checkVersions(facts: ControlPlaneFacts) {
  const { to, intent, nodes, sources } = facts;
  if (kindOfChange(intent) !== 'upgrade') return [];
  // A pool that the request leaves alone, or whose AMI decides the patch, may be a patch ahead of the control plane.
  const exempt = nodes.filter(
    ({ pool, kubelet }) =>
      minorsBetween(kubelet, to) === 0 &&
      pool &&
      (!coversPool(intent, pool) || sources.some(({ name, decidesPatch }) => name === pool && decidesPatch)),
  );
  const running = runningIn({ ...facts, nodes: difference(nodes, exempt) });
  return checkTarget(to, running, firstHopOf(running, to));
}

/**
 * The first hop must keep to the version skew policy. Nodes and a kube-proxy that replank does not upgrade must keep to
 * it at the final target too.
 */
export function* checkHops(facts: UpgradePathFacts): Iterable<Finding> {
  const { hops, nodes, foreign, addons, intent, to } = facts;
  if (!coversControlPlane(intent)) return;
  const proxy = addons['kube-proxy'];
  const first = hops[0]?.hop.to ?? to;
  yield* checkTarget(to, [], first);
  yield* checkVersionSkew(first, runningIn(facts));
  yield* checkVersionSkew(
    to,
    [...foreign, ...nodes.filter((node) => !coversNode(intent, node))].map(({ name, kubelet }) => ({
      subject: name,
      component: 'kubelet',
      version: kubelet,
    })),
  );
  if (proxy?.otherManager)
    yield* checkVersionSkew(to, [{ subject: 'cluster', component: 'kube-proxy', version: tagOf(proxy.image) }]);
  for (const { hop, sources } of hops.slice(0, -1)) yield* checkGroups({ ...facts, to: hop.to, sources });
}
