import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { limitsOf } from '../../../core/api/pool.ts';
import { ClusterResources } from '../../../core/api/role-check.ts';
import { binderFor } from '../../clients/ec2/binding.ts';
import { findGroup } from '../../clients/ec2/groups.ts';
import { type Instance, instancesOf } from '../../clients/ec2/instances.ts';
import { likeNoInstance } from '../../clients/ec2/launch-request.ts';
import { connect } from '../../clients/kubernetes/api.ts';
import { listNodes } from '../../clients/kubernetes/nodes.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import { settingsOf } from '../../clients/store/settings.ts';
import { deployedRuns } from '../../runtime/ownership.ts';

const INSTANCES_TRIED = 5;

/** Empty if the Kubernetes API cannot be asked, for which doctor has checks of its own. */
async function controlPlaneAmong(cluster: string, settings: ClusterSettings, instances: Instance[]) {
  const { movedServer } = (await deployedRuns().lastOf(cluster)) ?? {};
  const nodes = await connect({ request: { cluster }, settings, movedServer })
    .then(listNodes)
    .catch(() => []);
  const instanceOf = binderFor(instances);
  return nodes.flatMap((node) => (node.isControlPlane && instanceOf(node)) || []);
}

export async function findResources(cluster: string): Promise<ClusterResources> {
  const [settings, instances] = await Promise.all([settingsOf(cluster), instancesOf(cluster)]);
  const { kubeconfigSecret, relay, allowConfigurationChanges, controlPlane } = settings;
  const pools = Object.values(settings.pools);
  const names = new Set([
    ...instances.flatMap(({ group }) => group ?? []),
    ...pools.flatMap(({ autoScalingGroup }) => autoScalingGroup ?? []),
  ]);
  const groups = (await Promise.all([...names].map(findGroup))).filter((group) => group !== undefined);
  const controlPlaneInstances = await controlPlaneAmong(cluster, settings, instances);
  const ofControlPlane = controlPlaneInstances.map(({ group }) => group);
  const candidates = [...new Set([...controlPlaneInstances, ...instances].map(({ id }) => id))];
  const online = await onlineAmong(candidates);

  /** Absent for a group whose nodes are not replaced. */
  function surgeOf(name: string) {
    if (ofControlPlane.includes(name)) return controlPlane.strategy === 'replace' ? controlPlane.maxSurge : undefined;
    const pool = pools.find(({ autoScalingGroup, strategy }) => autoScalingGroup === name && strategy === 'replace');
    return pool && limitsOf(pool, 1).surge;
  }
  const launches = groups.flatMap((group) => {
    const [surge, like] = [surgeOf(group.name), instances.find((each) => each.group === group.name)];
    if (surge === undefined || !group.template) return [];
    return { group: group.name, like: like ?? likeNoInstance(group), surge: like !== undefined && surge > 0 };
  });
  const attached = groups.flatMap(({ name, targetGroups }) => (ofControlPlane.includes(name) ? targetGroups : []));
  // Parsing leaves out the rest of what EC2 says of an instance.
  return ClusterResources.parse({
    cluster,
    kubeconfigSecret,
    hasRelay: relay !== undefined,
    hasFlagSecrets: allowConfigurationChanges,
    instanceIds: candidates.filter((id) => online.has(id)).slice(0, INSTANCES_TRIED),
    groups: groups.map(({ name }) => name),
    launches,
    targetGroups: [...new Set([...settings.targetGroups, ...attached])],
    poolTargetGroups: pools.flatMap(({ targetGroups }) => targetGroups),
  } satisfies ClusterResources);
}
