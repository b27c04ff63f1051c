import { onlineAmong } from '../../hosts/run-command.ts';
import { type Instance, instancesOf } from '../../instances/instances.ts';
import { targetsOf } from '../../instances/targets.ts';
import { readAddon } from '../../kubernetes/addons.ts';
import type { Api } from '../../kubernetes/api.ts';
import { readClusterConfiguration, readMirrors } from '../../kubernetes/control-plane.ts';
import { listNodes, type Node } from '../../kubernetes/nodes.ts';
import type { Run } from '../../model/run.ts';
import { surveyGroups } from './survey-groups.ts';

export type BoundNode = Node & { instance: Instance; host: { name: string; instanceId: string }; pool?: string };

const instanceOf = (node: Node, instances: Instance[]) =>
  instances.find(({ id }) => id === node.instanceId) ??
  instances.find(({ addresses }) => addresses.some((address) => node.addresses.includes(address)));

/** The cluster as its API and AWS describe it, with each Node bound to its instance. No node is asked anything yet. */
export async function survey(api: Api, { request, settings }: Run) {
  const [listed, mirrorOf, configuration, proxy, coredns, instances, targets] = await Promise.all([
    listNodes(api),
    readMirrors(api),
    readClusterConfiguration(api),
    readAddon(api, 'kube-proxy'),
    readAddon(api, 'coredns'),
    instancesOf(request.cluster),
    Promise.all(settings.targetGroups.map(targetsOf)),
  ]);
  const nodes = listed.flatMap((node): BoundNode[] => {
    const instance = instanceOf(node, instances);
    if (!instance) return [];
    const pools = node.isControlPlane ? [] : Object.entries(settings.pools);
    const pool = pools.find(([, { autoScalingGroup }]) => autoScalingGroup === instance.group)?.[0];
    return [{ ...node, instance, pool, host: { name: node.name, instanceId: instance.id } }];
  });
  const [online, groups] = await Promise.all([
    onlineAmong(nodes.map(({ instance }) => instance.id)),
    surveyGroups(
      nodes.flatMap(({ instance }) => instance.group ?? []),
      settings,
      request.to,
    ),
  ]);
  return {
    ...{ request, settings, nodes, mirrorOf, configuration, online, ...groups },
    unbound: listed.filter((node) => !instanceOf(node, instances)),
    controlPlane: nodes.filter((node) => node.isControlPlane),
    addons: { 'kube-proxy': proxy, coredns },
    targets: targets.flat(),
  };
}
export type Survey = Awaited<ReturnType<typeof survey>>;

export const targetsFor = ({ targets }: Survey, { instance }: BoundNode) =>
  targets.filter(({ id }) => id === instance.id || instance.addresses.includes(id));
