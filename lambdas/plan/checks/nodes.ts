import { type Finding, finding } from '../../../core/api/findings.ts';
import { hooksAt } from '../../../core/api/hooks.ts';
import { dependsOnNode } from '../../../core/api/scope.ts';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { toleratedNotReadyWorkers } from '../../../core/policy/unavailable-workers.ts';
import type { Node } from '../../clients/kubernetes/nodes.ts';
import { type ClusterFacts, type ClusterNode, isUpgradedInPlace } from '../facts/cluster-facts.ts';

/**
 * The few workers that are down in any large cluster. A worker that must be upgraded in place is never counted among
 * them, nor is one that could not run a hook's document before its drain.
 */
function toleratedWorkers({ nodes, withoutInstance, to, settings, online }: ClusterFacts) {
  const pools = Object.values(settings.pools);
  // A Node with no running instance has no known Auto Scaling group, so it could belong to any pool.
  const areAllReplaced = pools.length > 0 && pools.every(({ strategy }) => strategy === 'replace');
  const missesHook = ({ needsUpgrade, pool, instance }: (typeof nodes)[number]) =>
    needsUpgrade &&
    !online.has(instance.id) &&
    hooksAt(settings, 'before-drain', pool).some(({ document }) => document);
  const needed = new Set([
    ...nodes.filter((node) => isUpgradedInPlace(node) || missesHook(node)),
    ...(areAllReplaced ? [] : withoutInstance),
  ]);
  return toleratedNotReadyWorkers([...nodes, ...withoutInstance], to).flatMap((node) =>
    needed.has(node) ? [] : node.name,
  );
}

export const offlineAgentsOn = (nodes: Pick<ClusterNode, 'name' | 'instance'>[], online: Set<string>) =>
  nodes
    .filter(({ instance }) => !online.has(instance.id))
    .map(({ name, instance }) =>
      finding(
        'agent-offline',
        name,
        `The SSM agent on ${instance.id} is not connected.`,
        "Start the agent, and check that the instance's role has AmazonSSMManagedInstanceCore. With --ssh or --local, check that ssh and sudo work on the node.",
      ),
    );

export const notReadyNode = (name: string) =>
  finding('node-not-ready', name, `The Node ${name} is not Ready.`, 'Repair the node or remove it first.');

/** Every Node that the run depends on is Ready, is an instance of this cluster, and can be reached. */
export function* checkNodes(all: ClusterFacts): Iterable<Finding> {
  const { cluster, online, intent } = all;
  const isNeeded = (node: Node) => dependsOnNode(intent, node);
  const facts = { ...all, nodes: all.nodes.filter(isNeeded), withoutInstance: all.withoutInstance.filter(isNeeded) };
  const tolerated = toleratedWorkers(facts);
  const isChecked = ({ name }: { name: string }) => !tolerated.includes(name);
  const [nodes, withoutInstance] = [facts.nodes.filter(isChecked), facts.withoutInstance.filter(isChecked)];
  const readyFirst = nodes.toSorted((a, b) => Number(b.ready) - Number(a.ready));
  const firstOn = new Map(readyFirst.toReversed().map((node) => [node.instance.id, node]));
  for (const name of tolerated)
    yield finding(
      'worker-down',
      name,
      `The Node ${name} is not Ready. A few workers that are down do not stop a run, and an outdated worker is replaced as usual if its instance is running.`,
      'Look at the node first if you want to know why it failed.',
    );
  for (const { name } of withoutInstance)
    yield finding(
      'node-without-instance',
      name,
      `No running instance tagged ${CLUSTER_TAG}=${cluster} has the provider id or the address of the Node ${name}.`,
      'Tag its instance, or delete the Node if the instance is gone.',
    );
  for (const { name, instance } of nodes.filter((node) => firstOn.get(node.instance.id) !== node))
    yield finding(
      'node-shares-instance',
      name,
      `Another Node, ${firstOn.get(instance.id)?.name}, is bound to ${instance.id} too.`,
      'Delete the stale Node.',
    );
  for (const { name } of nodes.filter(({ ready }) => !ready)) yield notReadyNode(name);
  yield* offlineAgentsOn(nodes, online);
}
