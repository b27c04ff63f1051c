import { once } from 'es-toolkit';
import { StepFailed } from '../../core/run/errors.ts';
import type { PoolRollout } from '../../core/run/pool-rollout.ts';
import type { RecordOf } from '../../core/run/records.ts';
import { type Group, getGroup } from '../clients/ec2/groups.ts';
import { instanceFinder } from '../clients/ec2/instance-finder.ts';
import { findInstances, type Instance, instancesOf } from '../clients/ec2/instances.ts';
import { type Template, templateOf } from '../clients/ec2/templates.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { listNodes, type Node } from '../clients/kubernetes/nodes.ts';
import { listVolumes } from '../clients/kubernetes/volumes.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import type { StepContext } from '../runtime/step.ts';
import type { DrainContext } from './draining.ts';

/** What one poll knows about the cluster and one Auto Scaling group. All node upgrades in the poll share it. */
export interface NodesContext extends DrainContext {
  cluster: RecordOf<'cluster'>;
  hosts: Hosts;
  nodes: Node[];
  /** By id: the cluster's running instances, and those of the group and the node upgrades in any state. */
  instances: Map<string, Instance>;
  /** Finds only an instance that is running. */
  instanceOf(node: Node): Instance | undefined;
  /** Absent for a pool that is upgraded in place. */
  group: Group | undefined;
  requireGroup(): Group;
  /** The launch template version that the group launches from. */
  template(): Promise<Template>;
  /** The ids of the instances that may not be taken as a replacement. */
  claimed: Set<string | undefined>;
  /** The ids of the instances to which this poll has sent kubeadm reset. */
  resetsSent: Set<string>;
}

/** Reads the Nodes and instances once per poll. The number of calls does not grow with the nodes being upgraded. */
export async function loadNodesContext(
  context: StepContext,
  { pool, turns: upgrades, spent = [] }: PoolRollout,
  watchMs?: number,
): Promise<NodesContext> {
  const { run, records } = context;
  const [api, cluster] = await Promise.all([connect(run), records.get('cluster')]);
  const source = cluster.sources[pool];
  const [nodes, running, group] = await Promise.all([
    listNodes(api),
    instancesOf(run.request.cluster),
    source && getGroup(source.group),
  ]);
  const instances = new Map(running.map((each) => [each.id, each]));
  const wanted = [
    ...upgrades.flatMap(({ instanceId, replacement }) => [instanceId, replacement?.instanceId]),
    ...(group?.lifecycleStates.keys() ?? []),
  ];
  for (const each of await findInstances([...new Set(wanted)].flatMap((id) => (id && !instances.has(id) ? id : []))))
    instances.set(each.id, each);
  const requireGroup = () => {
    if (!group) throw new StepFailed(`The pool "${pool}" has no Auto Scaling group.`);
    return group;
  };
  return {
    ...context,
    api,
    cluster,
    nodes,
    instances,
    group,
    requireGroup,
    volumes: once(() => listVolumes(api)),
    hosts: new Hosts(run, records, { watchMs }),
    instanceOf: instanceFinder(running),
    template: once(async () => templateOf(requireGroup())),
    resetsSent: new Set(),
    claimed: new Set([
      ...cluster.controlPlane,
      ...spent,
      ...upgrades.map(({ replacement }) => replacement?.instanceId),
    ]),
  };
}

export const findNodeByUid = ({ nodes }: NodesContext, identity?: { uid: string }) =>
  nodes.find(({ uid }) => uid === identity?.uid);
