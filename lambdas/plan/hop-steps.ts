import { hookPointsOf } from '../../core/api/hooks.ts';
import { limitsOf, poolNamed, poolNamesInOrder } from '../../core/api/pool.ts';
import { mapComponents } from '../../core/kubeadm/components.ts';
import type { Hop } from '../../core/policy/hops.ts';
import { sameVersion } from '../../core/policy/version.ts';
import type { PoolWork } from '../../core/procedures/order-of-work.ts';
import { stepsOfHop } from '../../core/procedures/procedures.ts';
import type { UpgradeWork as ProcedureInput } from '../../core/procedures/upgrade-facts.ts';
import { oldestFirst } from '../../core/procedures/upgrade-facts.ts';
import { isControlPlane, type NodeRecord } from '../../core/run/records.ts';
import { upgradedAddons } from './facts/addon-images.ts';
import { replacementsOf } from './facts/control-plane-replacements.ts';
import { manifestReference } from './facts/earlier-attempt.ts';
import type { LaunchSource } from './facts/group-facts.ts';
import type { ManifestFacts } from './facts/rendered-manifests.ts';

export function workOnPool({ settings, nodes }: ManifestFacts, name: string): PoolWork {
  const poolNodes = nodes.filter(({ pool }) => pool === name);
  const { surge, unavailable } = limitsOf(poolNamed(settings.pools, name), poolNodes.length);
  const due = oldestFirst(poolNodes.filter(({ needsUpgrade }) => needsUpgrade));
  return { nodes: due.map((node) => node.name), atOnce: Math.max(1, surge + unavailable) };
}

/** The inputs of a hop's list of steps that are worked out alike for the first hop and the later hops. */
export function procedureInputOf(
  facts: ManifestFacts,
  hop: Hop,
  sources: LaunchSource[],
  openPools: string[] = [],
): Omit<ProcedureInput, 'nodes' | 'addons' | 'configurationChanges'> {
  const { settings, nodes, etcd, controlPlane } = facts;
  const servers = controlPlane.flatMap(({ externalEtcd = [] }) => externalEtcd);
  const pools = poolNamesInOrder(settings.pools).map((name) => {
    const work = workOnPool(facts, name);
    const due = hop.rollsNodes ? work.nodes.length : 0;
    const waves = due ? 1 + Math.ceil((due - 1) / work.atOnce) : Number(openPools.includes(name));
    return { name, strategy: poolNamed(settings.pools, name).strategy, waves };
  });
  return {
    to: hop.to,
    leader: etcd?.leader ?? '',
    pools,
    hookPoints: hookPointsOf(settings),
    kubeletsDue: nodes.flatMap(({ needsUpgrade, kubelet, instance }) =>
      hop.rollsNodes && needsUpgrade && (hop.isLast || !sameVersion(kubelet, hop.to)) ? instance.id : [],
    ),
    provisional: hop.kind !== 'version' && hop.kind !== 'pools',
    continues: !hop.isLast && hop.kind !== 'emulation',
    noSnapshot: !etcd && !servers.some(({ hasGateway }) => hasGateway),
    staleImages: sources.flatMap(({ name, changes }) => (changes ? name : [])),
  };
}

/** The approximate steps of each later hop, which the report needs for its order and its estimate. */
export function laterSteps(facts: ManifestFacts, { nodes }: { nodes: NodeRecord[] }) {
  const addons = upgradedAddons(facts).map(({ addon }) => addon);
  return facts.laterHops.map(({ hop, sources, live, next }) => {
    const manifests = mapComponents(live, (manifest, each) => ({
      before: manifestReference(manifest),
      after: next[each] && manifestReference(next[each]),
    }));
    return stepsOfHop({
      ...procedureInputOf(facts, hop, sources),
      addons,
      configurationChanges: true,
      controlPlaneReplacements: replacementsOf({ ...facts, hop }),
      nodes: nodes.map((node) => {
        if (!isControlPlane(node)) return node;
        const etcd = node.controlPlane.etcd && { ...node.controlPlane.etcd, securing: undefined };
        return { ...node, controlPlane: { ...node.controlPlane, manifests, etcd } };
      }),
    });
  });
}
