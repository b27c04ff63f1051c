import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import { groupBy } from '../../../core/grouping.ts';
import { isPinnedTo } from '../../clients/kubernetes/volumes.ts';
import { pvcsOf, workloadOf } from '../../clients/kubernetes/workloads.ts';
import { hostPathsOn, localVolumesOn, protectionsOf, withInstance } from '../../nodes/termination-findings.ts';
import { type ClusterFacts, isDrained, type RequestFacts } from '../facts/cluster-facts.ts';

/**
 * The nodes whose instances the run would terminate. A dead control-plane node is included while its instance, and so
 * its disks, exist.
 */
function nodesToTerminate({ nodes, dead, intent }: ClusterFacts) {
  const replaced = nodes.filter((node) => node.replaced && isDrained(node, intent));
  return [...replaced, ...dead].flatMap((node) => (node.instance ? withInstance(node, node.instance) : []));
}

/** Most DaemonSets keep only data about their own node, but some are storage servers, so this is a warning. */
function* daemonSetsWithHostPaths(nodes: { name: string }[], pods: ClusterFacts['podsWithStorage']): Iterable<Finding> {
  const names = new Set(nodes.map(({ name }) => name));
  const writers = pods.filter(
    ({ node, ownerKind, namespace, hostPaths }) =>
      names.has(node) && ownerKind === 'DaemonSet' && namespace !== 'kube-system' && hostPaths.length > 0,
  );
  for (const [workload, own] of groupBy(writers, (pod) => [workloadOf(pod)]))
    yield finding(
      'daemon-set-host-path',
      workload,
      `${workload} can write to the hostPath ${listNames(own.flatMap(({ hostPaths }) => hostPaths))}, which is empty on a replacement.`,
      'If the DaemonSet keeps data there that has no replica elsewhere, upgrade the pool in place.',
    );
}

/** No instance that is to be terminated holds data, is protected from scale-in or is on standby. */
export function* checkTerminations(facts: ClusterFacts): Iterable<Finding> {
  const { volumes, podsWithStorage, groups } = facts;
  const terminated = nodesToTerminate(facts);
  yield* localVolumesOn(terminated, volumes, podsWithStorage);
  yield* hostPathsOn(terminated, podsWithStorage);
  yield* daemonSetsWithHostPaths(terminated, podsWithStorage);
  for (const group of groups) {
    const groupNodes = terminated.filter((node) => node.group === group.name);
    yield* protectionsOf(groupNodes, group);
  }
}

/** A node that is upgraded in place keeps its data, but a pod that needs the data cannot start elsewhere meanwhile. */
export function* checkPinnedPods({ nodes, evicted, volumes }: RequestFacts): Iterable<Finding> {
  const inPlace = new Map(nodes.flatMap((node) => (node.replaced ? [] : [[node.name, node] as const])));
  const bound = new Map(volumes.flatMap((volume) => (volume.isBound ? [[volume.claim, volume] as const] : [])));
  for (const pod of evicted) {
    const node = inPlace.get(pod.node);
    for (const claim of pvcsOf(pod)) {
      const volume = bound.get(claim);
      if (!node || !volume || !(volume.isOnHost || isPinnedTo(volume, node))) continue;
      yield finding(
        'local-data',
        claim,
        `${pod.namespace}/${pod.name} has the PersistentVolumeClaim ${claim} on a disk of ${pod.node}, so the pod is down until that node is back.`,
        'Move the data, or see that it has a replica elsewhere.',
      );
    }
  }
}
