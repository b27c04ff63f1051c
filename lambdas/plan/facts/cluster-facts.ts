import { partition, uniq } from 'es-toolkit';
import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { poolNamed, poolsOf } from '../../../core/api/pool.ts';
import type { Intent } from '../../../core/api/request.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { instanceFinder } from '../../clients/ec2/instance-finder.ts';
import { type Instance, instancesOf } from '../../clients/ec2/instances.ts';
import type { Node } from '../../clients/kubernetes/nodes.ts';
import type { Pod } from '../../clients/kubernetes/workloads.ts';
import { type Target, targetsOf } from '../../clients/load-balancing/targets.ts';
import type { Host } from '../../clients/run-command/host.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { ApiFacts } from './api-facts.ts';
import { type GroupFacts, keepVerifiedAmis, type LaunchSource, readGroups, wantedSourcesAt } from './group-facts.ts';
import { type PlannedLaunch, planLaunches } from './launch-facts.ts';
import { targetOf } from './target.ts';

/** A Node that replank manages, with its EC2 instance. */
export interface ClusterNode extends Node {
  instance: Instance;
  host: Host;
  /** Every pool that selects this worker. More than one is a blocker. */
  pools: string[];
  pool?: string;
  /** An upgrade replaces the node, instead of changing it in place. */
  replaced: boolean;
  /** The kubelet is not at the target, or the request names another AMI for the node's pool. */
  needsUpgrade: boolean;
}

export const isUpgradedInPlace = ({ needsUpgrade, replaced }: ClusterNode) => needsUpgrade && !replaced;

/** A control-plane node that is replaced for a change of configuration is drained even if its kubelet is current. */
export const isDrained = ({ needsUpgrade, isControlPlane, replaced }: ClusterNode, { configuration }: Intent) =>
  needsUpgrade || (isControlPlane && replaced && configuration);

/** The API's facts, with the target version and what EC2, Auto Scaling, load balancing and SSM report. */
export interface ClusterFacts extends Omit<ApiFacts, 'allNodes' | 'pods'> {
  cluster: string;
  /** The full target version. It is the present version if the request names none. */
  to: string;
  intent: Intent;
  settings: ClusterSettings;
  nodes: ClusterNode[];
  controlPlane: ClusterNode[];
  /** At most one control-plane node, which is not Ready and not reachable. Only where the control plane is replaced. */
  dead: (Node & { instance?: Instance })[];
  /** The workers that replank leaves alone: those of Cluster API or Karpenter, and Windows nodes. */
  foreign: Node[];
  withoutInstance: Node[];
  /** The ids of the instances whose SSM agent is connected. */
  online: Set<string>;
  /** The pods that the run's drains would evict. */
  evicted: Pod[];
  groups: GroupFacts[];
  sources: LaunchSource[];
  launches: PlannedLaunch[];
  replacesControlPlane: boolean;
  /** The control plane's Auto Scaling groups, if its nodes are replaced. */
  controlPlaneGroups: string[];
  /** The targets of each target group that the settings name or that is attached to a control-plane group. */
  targets: Target[];
}

export async function gatherClusterFacts(
  { run, records }: StepContext,
  hosts: Hosts,
  { allNodes, pods, ...fromApi }: ApiFacts,
): Promise<ClusterFacts> {
  const { settings, intent } = run;
  const { cluster } = run.request;
  const instances = await instancesOf(cluster);
  const instanceOf = instanceFinder(instances);
  const replacesControlPlane = settings.controlPlane.strategy === 'replace';
  const [managed, foreign] = partition(allNodes, ({ foreign, isControlPlane }) => isControlPlane || !foreign);
  const online = await onlineAmong(managed.flatMap((node) => instanceOf(node)?.id ?? []));
  // Replacing a control-plane node needs nothing from the old node, so a dead node is simply replaced first.
  const dead = managed
    .filter(
      (node) => replacesControlPlane && node.isControlPlane && !node.ready && !online.has(instanceOf(node)?.id ?? ''),
    )
    .slice(0, 1);
  const bound = managed.flatMap((node) => {
    const instance = instanceOf(node);
    if (!instance || dead.includes(node)) return [];
    const pools = node.isControlPlane ? [] : poolsOf(settings.pools, node.labels, instance.group);
    const replaced = pools[0] ? poolNamed(settings.pools, pools[0]).strategy === 'replace' : replacesControlPlane;
    return [{ ...node, instance, pools, pool: pools[0], replaced, host: { name: node.name, instanceId: instance.id } }];
  });
  const reachable = bound.flatMap(({ isControlPlane, instance, host }) =>
    isControlPlane && online.has(instance.id) ? host : [],
  );
  // The hosts are saved before any command is sent, so that staging folders are cleaned up even if the plan fails.
  await records.put('staging', '', { hosts: reachable });
  const to = await targetOf(run, fromApi.configuration, hosts, reachable[0]);

  const controlPlaneGroups = uniq(
    managed.flatMap((node) => (replacesControlPlane && node.isControlPlane && instanceOf(node)?.group) || []),
  );
  const { groups, sources: named } = await readGroups(
    [
      ...instances.flatMap(({ group }) => group ?? []),
      ...Object.values(settings.pools).flatMap((pool) => pool.autoScalingGroup ?? []),
    ],
    // A request that names no version changes no kubelet and no AMI.
    wantedSourcesAt(intent.to && to, settings, controlPlaneGroups, intent.pools),
  );
  const sources = keepVerifiedAmis(named, bound, to);
  const attached = groups.flatMap(({ name, targetGroups }) =>
    bound.some(({ isControlPlane, instance }) => isControlPlane && instance.group === name) ? targetGroups : [],
  );
  const targets = await Promise.all(uniq([...settings.targetGroups, ...attached]).map(targetsOf));
  const nodes = bound.map((node) => {
    const { ami, replacesOthers } = sources.find(({ name }) => name === node.pool) ?? {};
    const hasOtherAmi = Boolean(replacesOthers) && node.instance.imageId !== ami;
    return { ...node, needsUpgrade: intent.to !== undefined && (!sameVersion(node.kubelet, to) || hasOtherAmi) };
  });
  const drained = new Set(nodes.filter((node) => isDrained(node, intent)).map(({ name }) => name));
  const deadNodes = dead.map((node) => ({ ...node, instance: instanceOf(node) }));
  const replacedNodes = [...nodes.filter(({ name, replaced }) => replaced && drained.has(name)), ...deadNodes];
  return {
    cluster,
    to,
    intent,
    settings,
    nodes,
    online,
    groups,
    sources,
    replacesControlPlane,
    controlPlaneGroups,
    ...fromApi,
    launches: await planLaunches(cluster, settings, sources, replacedNodes),
    dead: deadNodes,
    foreign,
    withoutInstance: managed.filter((node) => !instanceOf(node) && !dead.includes(node)),
    evicted: pods.filter(
      ({ node, finished, gracePeriodEndsAt }) => drained.has(node) && !finished && !gracePeriodEndsAt,
    ),
    controlPlane: nodes.filter((node) => node.isControlPlane),
    targets: targets.flat(),
  };
}
