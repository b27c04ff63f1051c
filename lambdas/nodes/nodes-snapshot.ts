import { StepFailed } from '../../core/run/errors.ts';
import type { Window } from '../../core/run/pool-rollout.ts';
import { binderFor } from '../clients/ec2/binding.ts';
import { getGroup } from '../clients/ec2/groups.ts';
import { findInstances, instancesOf } from '../clients/ec2/instances.ts';
import { templateOf } from '../clients/ec2/templates.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { listNodes } from '../clients/kubernetes/nodes.ts';
import { listVolumes } from '../clients/kubernetes/volumes.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import type { StepContext } from '../runtime/step.ts';

/** Works something out when it is first asked for, and only once. */
export function once<T>(work: () => Promise<T>) {
  let result: Promise<T> | undefined;
  return () => (result ??= work());
}

/** One look at the cluster and its instances, which every node in hand shares. The calls do not grow with their number. */
export async function lookAt(context: StepContext, { pool, turns, spent = [] }: Window, watchMs?: number) {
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
    ...turns.flatMap(({ instanceId, replacement }) => [instanceId, replacement?.instanceId]),
    ...(group?.members.keys() ?? []),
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
    /** Finds only an instance that is running. */
    instanceOf: binderFor(running),
    template: once(() => templateOf(requireGroup())),
    /** The instances that can fill no vacancy. */
    claimed: new Set([...cluster.controlPlane, ...spent, ...turns.map(({ replacement }) => replacement?.instanceId)]),
  };
}
export type Scene = Awaited<ReturnType<typeof lookAt>>;

export const nodeWith = ({ nodes }: Scene, identity?: { uid: string }) =>
  nodes.find(({ uid }) => uid === identity?.uid);
