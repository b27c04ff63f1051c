import type { ApiException } from '@kubernetes/client-node';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { type Api, statusOf } from './api.ts';
import { cordon, type Node } from './nodes.ts';
import { listVolumes, type Volume } from './volumes.ts';
import { ephemeralPvcsOf, listPdbs, listPods, type Pod, pdbsSelecting, pvcsOf, workloadOf } from './workloads.ts';

const REASONS_SHOWN = 3;

export interface Drain {
  runId: string;
  /** When the drain began. A pod created since then tolerates the cordon, and would come back if it were evicted. */
  since: string;
  /** The pods that may be evicted although they have no controller, each as namespace/name. */
  forced?: string[];
  /** The workloads whose pods may be evicted despite a do-not-disrupt annotation, each as namespace/name. */
  disruptable?: string[];
  /** The instance will be terminated after the drain, which ends any pod that a dead kubelet cannot stop. */
  isFinal?: boolean;
  /** Called when a PodDisruptionBudget blocks a pod's eviction. Returns a description of any remedy under way. */
  whenBlockedByPdb?(pod: Pod): Promise<string | undefined>;
  beforeEviction?(pod: Pod): Promise<void>;
  /** Called after a pod's eviction, and again while the pod terminates, in case the first call was interrupted. */
  afterEviction?(pod: Pod): Promise<void>;
  /** The cluster's PersistentVolumes, for a caller that shares one list among several drains. */
  volumes?(): Promise<Volume[]>;
}

/** Whether a pod is still running and has a do-not-disrupt annotation that no override lifts. */
export const mustNotBeDisrupted = (pod: Pod, disruptable: string[] = []) =>
  pod.doNotDisrupt !== undefined &&
  !pod.belongsToNode &&
  !pod.finished &&
  !pod.gracePeriodEndsAt &&
  !disruptable.includes(workloadOf(pod));

function whyNotDisrupted(pod: Pod) {
  const reason = `is annotated ${pod.doNotDisrupt}`;
  return pod.endsByItself
    ? `${reason}, so the drain waits for it to finish`
    : `${reason}, so it is evicted only with the override pod-not-to-be-disrupted:${workloadOf(pod)}`;
}

/** A pod that was read before its eviction has no grace period yet. */
function whyStillTerminating({ gracePeriodEndsAt, finalizers }: Pod, node: Node) {
  if (!gracePeriodEndsAt || Date.now() < gracePeriodEndsAt) return 'is terminating';
  if (!node.ready) return `cannot end, since the kubelet of ${node.name} does not answer`;
  return finalizers.length > 0
    ? `is held by the finalizer ${finalizers.join(', ')}`
    : 'is terminating, past its grace period';
}

/** Returns true if the eviction is accepted. It names the UID, as a StatefulSet's next pod has the same name. */
export function requestEviction<A>(
  api: Api,
  { name, namespace, uid }: Pod,
  onStatus: Record<number, (error: ApiException<unknown>) => A>,
) {
  const body = { metadata: { name, namespace }, deleteOptions: { preconditions: { uid } } };
  return api.call<true, A>(
    `evict ${namespace}/${name}`,
    ({ core }) => core.createNamespacedPodEviction({ name, namespace, body }).then(() => true),
    onStatus,
  );
}

/** Evicts a pod if the drain's rules allow that. Returns what blocks the eviction, if anything does. */
async function evict(api: Api, pod: Pod, drain: Drain) {
  const { forced = [], disruptable, whenBlockedByPdb } = drain;
  const { name, namespace, owner, finished } = pod;
  const id = `${namespace}/${name}`;
  if (mustNotBeDisrupted(pod, disruptable)) return whyNotDisrupted(pod);
  if (!owner && !finished && !forced.includes(id))
    return 'has no controller to start it elsewhere, so it must be moved or deleted by hand';
  const gone = () => undefined;
  await drain.beforeEviction?.(pod);
  const answer = await requestEviction<undefined | Promise<string>>(api, pod, {
    404: gone,
    409: gone,
    429: async (error) => {
      const { message, details } = statusOf(error);
      const remedy = await whenBlockedByPdb?.(pod);
      return `cannot be evicted yet: ${details?.causes?.[0]?.message ?? message}${remedy ? ` (${remedy})` : ''}`;
    },
    500: async (error) => {
      const pdbs = pdbsSelecting(pod, await listPdbs(api)).map((each) => each.name);
      if (pdbs.length < 2) return `cannot be evicted yet: ${statusOf(error).message}`;
      throw new StepFailed(
        `${id} is selected by the PodDisruptionBudgets ${pdbs.join(' and ')}, and Kubernetes evicts no pod that has more than one.`,
      );
    },
  });
  if (answer !== true) return answer;
  await drain.afterEviction?.(pod);
  return undefined;
}

/** The volumes that are attached to the node and are not used by any pod that stays on the node. */
async function stillAttached(api: Api, node: Node, staying: Pod[], { volumes = () => listVolumes(api) }: Drain) {
  const inline = staying.flatMap(({ inlineAttachments }) => inlineAttachments);
  const attached = node.volumes.filter((name) => !inline.includes(name));
  const pvcs = new Set(staying.flatMap((pod) => [...pvcsOf(pod), ...ephemeralPvcsOf(pod)]));
  if (attached.length === 0 || pvcs.size === 0) return attached;
  const kept = (await volumes()).filter(({ isBound, claim }) => isBound && pvcs.has(claim));
  return attached.filter((name) => !kept.some(({ attachment }) => attachment === name));
}

/** Cordons the node and evicts its pods, but never deletes a pod. Throws NotYet until pods and volumes are gone. */
export async function drainOnce(api: Api, node: Node, drain: Drain) {
  await cordon(api, node, drain.runId);
  const all = await listPods(api, node.name);
  const isAbandoned = ({ gracePeriodEndsAt }: Pod) =>
    drain.isFinal && !node.ready && gracePeriodEndsAt !== undefined && gracePeriodEndsAt <= Date.now();
  const wouldReturn = (pod: Pod) => pod.toleratesCordon && pod.createdAt > Date.parse(drain.since);
  // Terminating the instance would kill a pod that stays, so the drain still waits for a do-not-disrupt pod.
  const stays = (pod: Pod) =>
    pod.belongsToNode ||
    isAbandoned(pod) ||
    (wouldReturn(pod) && !(drain.isFinal && mustNotBeDisrupted(pod, drain.disruptable)));
  const beganAt = Math.floor(Date.parse(drain.since) / 1000) * 1000;
  for (const pod of all)
    if (pod.gracePeriodEndsAt && pod.evictedAt && pod.evictedAt >= beganAt) await drain.afterEviction?.(pod);
  const blocked = [];
  const leaving = [];
  for (const pod of all.filter((each) => !stays(each))) {
    const obstacle = pod.gracePeriodEndsAt ? undefined : await evict(api, pod, drain);
    if (obstacle) blocked.push(`${pod.namespace}/${pod.name} ${obstacle}`);
    else leaving.push(`${pod.namespace}/${pod.name} ${whyStillTerminating(pod, node)}`);
  }
  const reasons = [...blocked, ...leaving];
  const more = reasons.length > REASONS_SHOWN ? [`and ${reasons.length - REASONS_SHOWN} more`] : [];
  if (reasons.length > 0) throw new NotYet([...reasons.slice(0, REASONS_SHOWN), ...more].join('; '));
  // A dead kubelet never releases its volumes, so there is nothing to wait for on a node that is not Ready.
  const attached = node.ready ? await stillAttached(api, node, all, drain) : [];
  if (attached.length > 0)
    throw new NotYet(`${node.name} still has ${attached.slice(0, REASONS_SHOWN).join(', ')} attached`);
}
