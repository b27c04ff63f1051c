import { partition, uniq } from 'es-toolkit';
import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import type { Intent } from '../../../core/api/intent.ts';
import { poolNamed, poolsOf } from '../../../core/api/pool.ts';
import type { Attempt } from '../../../core/api/role-check.ts';
import { asksForChange, coversNode, followsVersion } from '../../../core/api/scope.ts';
import { changesKubeletConfigMap } from '../../../core/kubeadm/kubelet-change.ts';
import { isOutdated } from '../../../core/policy/outdated-nodes.ts';
import { poolNodesKey, type RecordOf } from '../../../core/run/records.ts';
import { instanceFinder } from '../../clients/ec2/instance-finder.ts';
import { type Instance, instancesOf } from '../../clients/ec2/instances.ts';
import type { Node } from '../../clients/kubernetes/nodes.ts';
import { isManaged } from '../../clients/kubernetes/nodes.ts';
import type { Pod } from '../../clients/kubernetes/workloads.ts';
import { type Target, targetsOf } from '../../clients/load-balancing/targets.ts';
import type { Host } from '../../clients/run-command/host.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { ApiFacts } from './api-facts.ts';
import { type GroupFacts, keepVerifiedAmis, type LaunchSource, readGroups, wantedSourcesAt } from './group-facts.ts';
import { tryHooks } from './hook-facts.ts';
import { type PlannedLaunch, planLaunches } from './launch-facts.ts';
import { plannedRunOf } from './planned-run.ts';
import { targetOf } from './target.ts';

/** A Node that replank manages, with what the request does to it. */
interface RequestedNode extends Node {
  /** An upgrade replaces the node, instead of changing it in place. */
  replaced: boolean;
  /** The run changes the node: for its version, its AMI or its kubelet's configuration, or because its pool is rolled. */
  needsUpgrade: boolean;
}

/** The same, with its EC2 instance. */
export interface ClusterNode extends RequestedNode {
  instance: Instance;
  host: Host;
  /** Every pool that selects this worker. More than one is a blocker. */
  pools: string[];
  pool?: string;
}

export const isUpgradedInPlace = ({ needsUpgrade, replaced }: RequestedNode) => needsUpgrade && !replaced;

export const evictedFrom = (drained: Set<string>, pods: Pod[]) =>
  pods.filter(({ node, finished, gracePeriodEndsAt }) => drained.has(node) && !finished && !gracePeriodEndsAt);

/** A control-plane node that is replaced for a change of configuration is drained even if its kubelet is current. */
export const isDrained = ({ needsUpgrade, isControlPlane, replaced }: ClusterNode, { configuration = {} }: Intent) =>
  needsUpgrade || (isControlPlane && replaced && Object.keys(configuration).some((key) => key !== 'kubelet'));

/** The API's facts, with the request and what it does to each node. */
export interface RequestFacts extends Omit<ApiFacts, 'allNodes' | 'pods'> {
  cluster: string;
  /** The full target version. It is the present version if the request names none. */
  to: string;
  intent: Intent;
  settings: ClusterSettings;
  nodes: RequestedNode[];
  /** The workers that replank leaves alone: those of Cluster API or Karpenter, and Windows nodes. */
  foreign: Node[];
  /** The pods that the run's drains would evict. */
  evicted: Pod[];
}

/** The same, with what EC2, Auto Scaling, load balancing and SSM report. */
export interface ClusterFacts extends RequestFacts {
  nodes: ClusterNode[];
  controlPlane: ClusterNode[];
  /** At most one control-plane node, which is not Ready and not reachable. Only where the control plane is replaced. */
  dead: (Node & { instance?: Instance })[];
  withoutInstance: Node[];
  /** The ids of the instances whose SSM agent is connected. */
  online: Set<string>;
  /** The lists that the run's earlier attempts have made of the nodes that are due, and of those that they changed. */
  poolNodes: RecordOf<'pool-nodes'>[];
  /** When the run was requested. For the dry run of a resume, this is of the stopped run. */
  requestedAt: string;
  /** The hooks that could not be called, each with the reason. */
  unavailableHooks: Attempt[];
  groups: GroupFacts[];
  sources: LaunchSource[];
  launches: PlannedLaunch[];
  replacesControlPlane: boolean;
  /** The control plane's Auto Scaling groups, if its nodes are replaced. */
  controlPlaneGroups: string[];
  /** The targets of each target group that the settings name or that is attached to a control-plane group. */
  targets: Target[];
}

/**
 * Returns a test for whether the run changes a node. A node that is upgraded in place counts as lacking the requested
 * kubelet settings until it has been examined.
 */
function dueTestFor({
  intent,
  to,
  sources,
  poolNodes,
  kubeletConfiguration,
}: Pick<ClusterFacts, 'intent' | 'to' | 'sources' | 'poolNodes' | 'kubeletConfiguration'>) {
  const listed = new Set(poolNodes.flatMap(({ due }) => due));
  const settings = intent.configuration?.kubelet;
  const changesConfigMap = changesKubeletConfigMap({ kubeletConfiguration, intent });
  return ({ pool, kubelet, instance, replaced }: Omit<ClusterNode, 'needsUpgrade'>) => {
    if (!coversNode(intent, { pool })) return false;
    const source = sources.find(({ name }) => name === pool);
    if (followsVersion(intent) && isOutdated(kubelet, instance.imageId, to, source)) return true;
    if (intent.kind === 'roll') return poolNodes.length === 0 || listed.has(instance.id);
    return settings !== undefined && (!replaced || changesConfigMap || listed.has(instance.id));
  };
}

export async function gatherClusterFacts(
  context: StepContext,
  hosts: Hosts,
  { allNodes, pods, ...fromApi }: ApiFacts,
): Promise<ClusterFacts> {
  const { run, records } = context;
  const { settings, intent } = run;
  const { cluster } = run.request;
  const instances = await instancesOf(cluster);
  const instanceOf = instanceFinder(instances);
  const replacesControlPlane = settings.controlPlane.strategy === 'replace';
  const [managed, foreign] = partition(allNodes, isManaged);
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
  const to = await targetOf(run, { ...fromApi, nodes: bound }, hosts, reachable[0]);

  const controlPlaneGroups = uniq(
    managed.flatMap((node) => (replacesControlPlane && node.isControlPlane && instanceOf(node)?.group) || []),
  );
  const { groups, sources: named } = await readGroups(
    [
      ...instances.flatMap(({ group }) => group ?? []),
      ...Object.values(settings.pools).flatMap((pool) => pool.autoScalingGroup ?? []),
    ],
    wantedSourcesAt(followsVersion(intent) ? to : undefined, settings, controlPlaneGroups, intent),
  );
  const sources = keepVerifiedAmis(named, bound, to);
  const attached = groups.flatMap(({ name, targetGroups }) =>
    bound.some(({ isControlPlane, instance }) => isControlPlane && instance.group === name) ? targetGroups : [],
  );
  const targets = await Promise.all(uniq([...settings.targetGroups, ...attached]).map(targetsOf));
  const planned = await plannedRunOf(context);
  const poolNodes = await planned.records.list('pool-nodes', poolNodesKey(to, ''));
  const isDue = dueTestFor({ ...fromApi, intent, to, sources, poolNodes });
  const nodes = bound.map((node) => ({ ...node, needsUpgrade: isDue(node) }));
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
    poolNodes,
    requestedAt: planned.run.createdAt,
    unavailableHooks: asksForChange(intent) && !settings.planOnly ? await tryHooks(settings, reachable) : [],
    launches: await planLaunches(cluster, settings, sources, replacedNodes),
    dead: deadNodes,
    foreign,
    withoutInstance: managed.filter((node) => !instanceOf(node) && !dead.includes(node)),
    evicted: evictedFrom(drained, pods),
    controlPlane: nodes.filter((node) => node.isControlPlane),
    targets: targets.flat(),
  };
}
