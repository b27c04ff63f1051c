import { inOrder, limitsOf, poolNamed } from '../../core/api/pool.ts';
import { mapComponents } from '../../core/kubeadm/components.ts';
import type { Hop } from '../../core/policy/hops.ts';
import { route } from '../../core/procedures/route.ts';
import { isControlPlane, type NodeRecord } from '../../core/run/records.ts';
import { addonImages } from './facts/addon-images.ts';
import { successionsOf } from './facts/control-plane-replacements.ts';
import { gist } from './facts/earlier-attempt.ts';
import type { Rendering } from './facts/rendered-manifests.ts';

/** What a hop's route takes from the plan, whether the hop is the first or a later one. */
export function routingOf(
  { intent, settings, nodes, etcd, controlPlane }: Rendering,
  hop: Hop,
  sources: Rendering['sources'],
  openPools: string[] = [],
) {
  const servers = controlPlane.flatMap(({ externalEtcd = [] }) => externalEtcd);
  const pools = inOrder(settings.pools).map((name) => {
    const [pool, members] = [poolNamed(settings.pools, name), nodes.filter((node) => node.pool === name)];
    const { surge, unavailable } = limitsOf(pool, members.length);
    const due = hop.rollsNodes ? members.filter(({ rolls }) => rolls).length : 0;
    const waves = due ? 1 + Math.ceil((due - 1) / Math.max(1, surge + unavailable)) : Number(openPools.includes(name));
    return { name, strategy: pool.strategy, waves };
  });
  return {
    to: hop.to,
    leader: etcd?.leader ?? '',
    pools,
    kubeletsStay: !intent.to || !hop.rollsNodes,
    provisional: hop.kind !== 'version',
    continues: !hop.isLast && hop.kind !== 'emulation',
    noSnapshot: !etcd && !servers.some(({ hasGateway }) => hasGateway),
    staleImages: sources.flatMap(({ name, changes }) => (changes ? name : [])),
  };
}

/** About the steps that the later hops will have, for their order and their time. */
export function laterSteps(rendering: Rendering, { nodes }: { nodes: NodeRecord[] }) {
  const addons = addonImages(rendering).flatMap(({ addon, from, to }) => (from === to ? [] : addon));
  return rendering.later.map(({ hop, sources, live, next }) => {
    const manifests = mapComponents(live, (manifest, each) => ({
      before: gist(manifest),
      after: next[each] && gist(next[each]),
    }));
    return route({
      ...routingOf(rendering, hop, sources),
      addons,
      configurationChanges: true,
      successions: successionsOf({ ...rendering, hop }),
      nodes: nodes.map((node) =>
        isControlPlane(node)
          ? {
              ...node,
              controlPlane: {
                ...node.controlPlane,
                manifests,
                etcd: node.controlPlane.etcd && { ...node.controlPlane.etcd, securing: undefined },
              },
            }
          : node,
      ),
    });
  });
}
