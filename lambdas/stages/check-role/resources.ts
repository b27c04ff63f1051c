import { binderFor } from '../../instances/binding.ts';
import { findGroup } from '../../instances/groups.ts';
import { type Instance, instancesOf } from '../../instances/instances.ts';
import { connect } from '../../kubernetes/api.ts';
import { listNodes } from '../../kubernetes/nodes.ts';
import type { ClusterSettings } from '../../model/cluster.ts';
import { limitsOf } from '../../model/pool.ts';
import type { ClusterResources } from '../../model/role-check.ts';
import { deployedRuns } from '../../stage/ownership.ts';
import { settingsOf } from '../../store/settings.ts';

const INSTANCES_TRIED = 5;

/** Empty if the Kubernetes API cannot be asked, for which doctor has checks of its own. */
async function controlPlaneGroupsOf(cluster: string, settings: ClusterSettings, instances: Instance[]) {
  const { movedServer } = (await deployedRuns().lastOf(cluster)) ?? {};
  const nodes = await connect({ request: { cluster }, settings, movedServer })
    .then(listNodes)
    .catch(() => []);
  const instanceOf = binderFor(instances);
  return nodes.flatMap((node) => (node.isControlPlane && instanceOf(node)?.group) || []);
}

export async function findResources(cluster: string): Promise<ClusterResources> {
  const [settings, instances] = await Promise.all([settingsOf(cluster), instancesOf(cluster)]);
  const { kubeconfigSecret, relay, allowConfigurationChanges, controlPlane } = settings;
  const pools = Object.values(settings.pools);
  const names = new Set(instances.flatMap(({ group }) => group ?? []));
  const groups = (await Promise.all([...names].map(findGroup))).filter((group) => group !== undefined);
  const ofControlPlane = await controlPlaneGroupsOf(cluster, settings, instances);

  /** Absent for a group whose nodes are not replaced. */
  function surgeOf(name: string) {
    if (ofControlPlane.includes(name)) return controlPlane.strategy === 'replace' ? controlPlane.maxSurge : undefined;
    const pool = pools.find(({ autoScalingGroup, strategy }) => autoScalingGroup === name && strategy === 'replace');
    return pool && limitsOf(pool, 1).surge;
  }
  const launches = groups.flatMap(({ name, template }) => {
    const [surge, like] = [surgeOf(name), instances.find(({ group }) => group === name)];
    return surge !== undefined && template && like ? { group: name, like, surge: surge > 0 } : [];
  });
  const attached = groups.flatMap(({ name, targetGroups }) => (ofControlPlane.includes(name) ? targetGroups : []));
  return {
    cluster,
    kubeconfigSecret,
    hasRelay: relay !== undefined,
    hasFlagSecrets: allowConfigurationChanges,
    instanceIds: instances.slice(0, INSTANCES_TRIED).map(({ id }) => id),
    groups: groups.map(({ name }) => name),
    launches,
    targetGroups: [...new Set([...settings.targetGroups, ...attached])],
    poolTargetGroups: pools.flatMap(({ targetGroups }) => targetGroups),
  };
}
