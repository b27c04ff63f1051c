/**
 * An add-on's rollout, counted over the Ready nodes only. A DaemonSet counts the pod of a dead node against its
 * maxUnavailable, which is 1 for kube-proxy. A single dead node therefore stalls the rollout, unless replank evicts
 * each old pod in the controller's place.
 */

import type { Addon } from '../../../core/kubeadm/components.ts';
import { toleratedNotReadyWorkers } from '../../../core/policy/unavailable-workers.ts';
import { type AddonRollout, readAddon } from './addons.ts';
import type { Api } from './api.ts';
import { requestEviction } from './drain.ts';
import { listNodes, type Node } from './nodes.ts';
import { listSystemPods, type Pod } from './workloads.ts';

type Rollout = AddonRollout & {
  /** The next old pod, set while the DaemonSet controller is stalled and will not remove it. */
  stall?: { pod: Pod; nodes: Node[] };
};

/** Pods are compared by revision hash: after a template is reverted, pods that already match have an old generation. */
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
  const old =
    rollout.needsManualRollout || rollout.updated >= rollout.wanted ? [] : outdatedAmong(pods, rollout.generation);
  const areAllReady =
    pods.length >= rollout.wanted - down.size &&
    pods.every(({ ready, gracePeriodEndsAt }) => ready && !gracePeriodEndsAt);
  const [pod] = old;
  return {
    ...rollout,
    updated: pods.length - old.length,
    unfinished: areAllReady && !pod ? undefined : rollout.unfinished,
    stall: areAllReady && pod ? { pod, nodes } : undefined,
  };
}

/**
 * Evicts the next old pod of a stalled rollout. Does nothing unless every NotReady node is a worker that a run may
 * ignore, since otherwise this version may be what breaks the nodes.
 */
export async function evictStalledPod(api: Api, { stall }: Rollout, version: string) {
  const managed = stall?.nodes.filter(({ foreign }) => !foreign) ?? [];
  if (!stall || toleratedNotReadyWorkers(managed, version).length < managed.filter(({ ready }) => !ready).length)
    return;
  const leaveToNextPoll = () => undefined;
  await requestEviction(api, stall.pod, { 404: leaveToNextPoll, 409: leaveToNextPoll, 429: leaveToNextPoll });
}
