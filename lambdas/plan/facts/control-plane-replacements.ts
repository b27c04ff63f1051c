import { controlPlanePool } from '../../../core/api/pool.ts';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import type { ControlPlaneReplacement } from '../../../core/procedures/control-plane-replacement.ts';
import { oldestFirst } from '../../../core/procedures/upgrade-facts.ts';
import type { ManifestFacts } from './rendered-manifests.ts';

/**
 * The replacements in order: a dead node first, then new nodes for groups below their desired capacity, and then the
 * nodes that have anything to change, oldest first. Absent if the hop is done in place.
 */
export function replacementsOf(facts: ManifestFacts): ControlPlaneReplacement[] | undefined {
  const { replacesControlPlane, controlPlane, dead, sources, settings, hop } = facts;
  // A new node joins with the settings in kubeadm-config, so a hop that does not change that ConfigMap is done in
  // place.
  if (!replacesControlPlane || hop.kind !== 'version') return undefined;
  const unfilled = sources.flatMap(({ name: pool, groupName, group }) => {
    const present = [...controlPlane, ...dead].filter(({ instance }) => instance?.group === groupName).length;
    return pool === controlPlanePool(groupName)
      ? Array.from({ length: Math.max(0, (group?.desired ?? 0) - present) }, () => pool)
      : [];
  });
  const anyPool = controlPlanePool(controlPlane[0]?.instance.group ?? '');
  return [
    ...dead.map(({ name, uid, instance }) => ({
      // If the dead node's instance is gone, its group is below its desired capacity.
      pool: instance?.group ? controlPlanePool(instance.group) : (unfilled.shift() ?? anyPool),
      old: { name, instanceId: instance?.id ?? uid, dead: true },
      surge: false,
    })),
    ...unfilled.map((pool) => ({ pool, surge: false })),
    ...oldestFirst(controlPlane)
      .filter(({ needsUpgrade, next }) => needsUpgrade || COMPONENTS.some((component) => next[component]))
      .map(({ host, instance }) => ({
        pool: controlPlanePool(instance.group ?? ''),
        old: host,
        surge: settings.controlPlane.maxSurge === 1,
      })),
  ];
}
