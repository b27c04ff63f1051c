import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { amiParameterOf, limitsOf } from '../../../core/api/pool.ts';
import { ClusterResources } from '../../../core/api/role-check.ts';
import { findClusterGroups } from '../../clients/ec2/groups.ts';
import { instanceFinder } from '../../clients/ec2/instance-finder.ts';
import { type Instance, instancesOf } from '../../clients/ec2/instances.ts';
import { placeholderInstanceOf } from '../../clients/ec2/launch-request.ts';
import { connect } from '../../clients/kubernetes/api.ts';
import { listNodes } from '../../clients/kubernetes/nodes.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import { settingsOf } from '../../clients/store/settings.ts';
import { deployedRuns } from '../../runtime/ownership.ts';
import { NO_SUCH_NAME } from './attempt.ts';

const INSTANCES_TRIED = 5;

/** The control plane's instances. The list is empty if the Kubernetes API fails, which other doctor checks report. */
async function controlPlaneAmong(cluster: string, settings: ClusterSettings, instances: Instance[]) {
  const { movedServer } = (await deployedRuns().lastOf(cluster)) ?? {};
  const nodes = await connect({ request: { cluster }, settings, movedServer })
    .then(listNodes)
    .catch(() => []);
  const instanceOf = instanceFinder(instances);
  return nodes.flatMap((node) => (node.isControlPlane && instanceOf(node)) || []);
}

export async function findResources(cluster: string): Promise<ClusterResources> {
  const [settings, instances] = await Promise.all([settingsOf(cluster), instancesOf(cluster)]);
  const { kubeconfigSecret, relay, allowConfigurationChanges, controlPlane } = settings;
  const pools = Object.values(settings.pools);
  const groups = await findClusterGroups(instances, settings);
  const controlPlaneInstances = await controlPlaneAmong(cluster, settings, instances);
  const controlPlaneGroups = controlPlaneInstances.map(({ group }) => group);
  const candidates = [...new Set([...controlPlaneInstances, ...instances].map(({ id }) => id))];
  const online = await onlineAmong(candidates);

  /** Returns undefined for an Auto Scaling group whose nodes are not replaced. */
  function surgeOf(name: string) {
    if (controlPlaneGroups.includes(name))
      return controlPlane.strategy === 'replace' ? controlPlane.maxSurge : undefined;
    const pool = pools.find(({ autoScalingGroup, strategy }) => autoScalingGroup === name && strategy === 'replace');
    return pool && limitsOf(pool, 1).surge;
  }
  const launches = groups.flatMap((group) => {
    const [surge, like] = [surgeOf(group.name), instances.find((each) => each.group === group.name)];
    if (surge === undefined || !group.template) return [];
    return { group: group.name, like: like ?? placeholderInstanceOf(group), surge: like !== undefined && surge > 0 };
  });
  const attached = groups.flatMap(({ name, targetGroups }) => (controlPlaneGroups.includes(name) ? targetGroups : []));
  // Parsing strips the instance fields that the schema does not list.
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
    hooks: settings.hooks ?? [],
    amiParameters: pools.flatMap((pool) => amiParameterOf(pool, NO_SUCH_NAME, NO_SUCH_NAME) ?? []),
  } satisfies ClusterResources);
}
