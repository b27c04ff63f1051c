import { controlPlanePool } from '../../../core/api/pool.ts';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { oldestFirst, type Succession } from '../../../core/procedures/route.ts';
import type { Rendering } from './rendered-manifests.ts';

/** A dead node goes first, then vacancies are filled, and then the nodes that have anything to change are replaced, oldest first. */
export function successionsOf({
  replacesControlPlane,
  controlPlane,
  dead,
  sources,
  settings,
  hop,
}: Rendering): Succession[] | undefined {
  // A node joins from kubeadm's configuration, so a hop that leaves that alone is made in place.
  if (!replacesControlPlane || hop.kind !== 'version') return undefined;
  const vacancies = sources.flatMap(({ name: pool, groupName, group }) => {
    const held = [...controlPlane, ...dead].filter(({ instance }) => instance?.group === groupName).length;
    return pool === controlPlanePool(groupName)
      ? Array.from({ length: Math.max(0, (group?.desired ?? 0) - held) }, () => pool)
      : [];
  });
  const anyPool = controlPlanePool(controlPlane[0]?.instance.group ?? '');
  return [
    ...dead.map(({ name, uid, instance }) => ({
      // Where its instance is gone, its group has a vacancy.
      pool: instance?.group ? controlPlanePool(instance.group) : (vacancies.shift() ?? anyPool),
      old: { name, instanceId: instance?.id ?? uid, dead: true },
      surge: false,
    })),
    ...vacancies.map((pool) => ({ pool, surge: false })),
    ...oldestFirst(controlPlane)
      .filter(({ rolls, next }) => rolls || COMPONENTS.some((component) => next[component]))
      .map(({ host, instance }) => ({
        pool: controlPlanePool(instance.group ?? ''),
        old: host,
        surge: settings.controlPlane.maxSurge === 1,
      })),
  ];
}
