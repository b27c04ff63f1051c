/**
 * An add-on's rollout, on the nodes that are up. A DaemonSet counts the pod of a dead node against its maxUnavailable,
 * which for kube-proxy is one. So a single dead node stops the rollout, until somebody else removes each old pod.
 */

import type { Addon } from '../../../core/kubeadm/components.ts';
import { churnAmong } from '../../../core/policy/unavailable-workers.ts';
import { type AddonRollout, readAddon } from './addons.ts';
import type { Api } from './api.ts';
import { listNodes, type Node } from './nodes.ts';
import { listSystemPods, type Pod } from './workloads.ts';

type Rollout = AddonRollout & {
  /** The old pod that is next, while the DaemonSet's controller will not remove it. */
  stall?: { pod: Pod; nodes: Node[] };
};

/** After a template has been changed back, the pods from before have its hash and an earlier generation. */
function outdatedAmong(pods: Pod[], generation: string) {
  const hashOf = ({ labels }: Pod) => labels['controller-revision-hash'];
  const current = pods.find(({ labels }) => labels['pod-template-generation'] === generation);
  return pods.filter((pod) => !current || hashOf(pod) !== hashOf(current));
}

export async function readRollout(api: Api, addon: Addon): Promise<Rollout | undefined> {
  const rollout = await readAddon(api, addon);
  if (!rollout?.unfinished || !rollout.generation) return rollout;
  const nodes = await listNodes(api);
  const down = new Set(nodes.flatMap(({ name, ready }) => (ready ? [] : name)));
  if (down.size === 0) return rollout;
  const pods = (await listSystemPods(api)).filter(
    ({ ownerKind, owner, node }) => ownerKind === 'DaemonSet' && owner === addon && !down.has(node),
  );
  const old = rollout.isHeld || rollout.updated >= rollout.wanted ? [] : outdatedAmong(pods, rollout.generation);
  const isSettled = pods.length >= rollout.wanted - down.size && pods.every(({ ready, dueAt }) => ready && !dueAt);
  const [pod] = old;
  return {
    ...rollout,
    updated: pods.length - old.length,
    unfinished: isSettled && !pod ? undefined : rollout.unfinished,
    stall: isSettled && pod ? { pod, nodes } : undefined,
  };
}

/** Evicts one pod in the controller's place, unless the nodes that are down are a pattern at this version. */
export async function unstall(api: Api, { stall }: Rollout, version: string) {
  const own = stall?.nodes.filter(({ foreign }) => !foreign) ?? [];
  if (!stall || churnAmong(own, version).length < own.filter(({ ready }) => !ready).length) return;
  const { name, namespace, uid } = stall.pod;
  const body = { metadata: { name, namespace }, deleteOptions: { preconditions: { uid } } };
  const later = () => undefined;
  await api.call(
    `evict ${namespace}/${name}`,
    ({ core }) => core.createNamespacedPodEviction({ name, namespace, body }),
    {
      404: later,
      409: later,
      429: later,
    },
  );
}
