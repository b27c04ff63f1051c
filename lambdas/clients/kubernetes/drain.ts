import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { type Api, statusOf } from './api.ts';
import { cordon, type Node } from './nodes.ts';
import { listVolumes, type Volume } from './volumes.ts';
import { budgetsOver, claimsOf, ephemeralClaimsOf, listBudgets, listPods, type Pod, workloadOf } from './workloads.ts';

const REASONS_SHOWN = 3;

export interface Drain {
  runId: string;
  /** When it began. A pod that has come since, because it tolerates the cordon, would only come again. */
  since: string;
  /** The pods without a controller that may be evicted all the same, each as namespace/name. */
  forced?: string[];
  /** The workloads whose pods may be evicted although they ask not to be, each as namespace/name. */
  disruptable?: string[];
  /** The node is to be terminated, which ends whatever its kubelet no longer can. */
  isFinal?: boolean;
  /** Called for a pod that its budget holds. Says what is being done about it, if anything. */
  whenHeld?(pod: Pod): Promise<string | undefined>;
  beforeEviction?(pod: Pod): Promise<void>;
  /** Called when a pod has been evicted, and again while it terminates, in case the first call was cut off. */
  afterEviction?(pod: Pod): Promise<void>;
  /** The cluster's PersistentVolumes, for a caller that shares one list among several drains. */
  volumes?(): Promise<Volume[]>;
}

/** Whether a pod is still at work, has asked not to be evicted, and has to be granted that. */
export const holdsDrain = (pod: Pod, disruptable: string[] = []) =>
  pod.doNotDisrupt !== undefined &&
  !pod.belongsToNode &&
  !pod.finished &&
  !pod.dueAt &&
  !disruptable.includes(workloadOf(pod));

function whyHeld(pod: Pod) {
  const reason = `is annotated ${pod.doNotDisrupt}`;
  return pod.endsByItself
    ? `${reason}, so the drain waits for it to finish`
    : `${reason}, so it is evicted only with the override pod-not-to-be-disrupted:${workloadOf(pod)}`;
}

function whyStillThere({ dueAt = 0, finalizers }: Pod, node: Node) {
  if (Date.now() < dueAt) return 'is terminating';
  if (!node.ready) return `cannot end, since the kubelet of ${node.name} does not answer`;
  return finalizers.length > 0
    ? `is held by the finalizer ${finalizers.join(', ')}`
    : 'is terminating, past its grace period';
}

/** Asks for a pod's eviction, and says what stands in its way, if anything does. */
async function evict(api: Api, pod: Pod, drain: Drain) {
  const { forced = [], disruptable, whenHeld } = drain;
  const { name, namespace, uid, owner, finished } = pod;
  const id = `${namespace}/${name}`;
  if (holdsDrain(pod, disruptable)) return whyHeld(pod);
  if (!owner && !finished && !forced.includes(id))
    return 'has no controller to start it elsewhere, so it must be moved or deleted by hand';
  // By its UID, since a StatefulSet's next pod has the same name.
  const body = { metadata: { name, namespace }, deleteOptions: { preconditions: { uid } } };
  const gone = () => undefined;
  await drain.beforeEviction?.(pod);
  const answer = await api.call<true, undefined | Promise<string>>(
    `evict ${id}`,
    ({ core }) => core.createNamespacedPodEviction({ name, namespace, body }).then(() => true),
    {
      404: gone,
      409: gone,
      429: async (error) => {
        const { message, details } = statusOf(error);
        const remedy = await whenHeld?.(pod);
        return `cannot be evicted yet: ${details?.causes?.[0]?.message ?? message}${remedy ? ` (${remedy})` : ''}`;
      },
      500: async (error) => {
        const budgets = budgetsOver(pod, await listBudgets(api)).map((each) => each.name);
        if (budgets.length < 2) return `cannot be evicted yet: ${statusOf(error).message}`;
        throw new StepFailed(
          `${id} is under the budgets ${budgets.join(' and ')}, and Kubernetes evicts no pod that has two.`,
        );
      },
    },
  );
  if (answer !== true) return answer;
  await drain.afterEviction?.(pod);
  return undefined;
}

/** The volumes that are attached to the node, and that none of the pods that stay on it uses. */
async function stillAttached(api: Api, node: Node, staying: Pod[], { volumes = () => listVolumes(api) }: Drain) {
  const inline = staying.flatMap(({ inlineAttachments }) => inlineAttachments);
  const attached = node.volumes.filter((name) => !inline.includes(name));
  const claims = new Set(staying.flatMap((pod) => [...claimsOf(pod), ...ephemeralClaimsOf(pod)]));
  if (attached.length === 0 || claims.size === 0) return attached;
  const kept = (await volumes()).filter(({ isBound, claim }) => isBound && claims.has(claim));
  return attached.filter((name) => !kept.some(({ attachment }) => attachment === name));
}

/** Cordons the node and evicts what the budgets allow. Throws NotYet until its pods and their volumes are gone. Never deletes one. */
export async function drainOnce(api: Api, node: Node, drain: Drain) {
  await cordon(api, node, drain.runId);
  const all = await listPods(api, node.name);
  const isAbandoned = ({ dueAt }: Pod) => drain.isFinal && !node.ready && dueAt !== undefined && dueAt <= Date.now();
  const wouldReturn = (pod: Pod) => pod.toleratesCordon && pod.createdAt > Date.parse(drain.since);
  // A termination would end a pod that stays, so one that asks not to be disrupted is waited for all the same.
  const stays = (pod: Pod) =>
    pod.belongsToNode ||
    isAbandoned(pod) ||
    (wouldReturn(pod) && !(drain.isFinal && holdsDrain(pod, drain.disruptable)));
  const beganAt = Math.floor(Date.parse(drain.since) / 1000) * 1000;
  for (const pod of all) if (pod.dueAt && pod.evictedAt && pod.evictedAt >= beganAt) await drain.afterEviction?.(pod);
  const blocked = [];
  const leaving = [];
  for (const pod of all.filter((each) => !stays(each))) {
    const obstacle = pod.dueAt ? undefined : await evict(api, pod, drain);
    if (obstacle) blocked.push(`${pod.namespace}/${pod.name} ${obstacle}`);
    else leaving.push(`${pod.namespace}/${pod.name} ${pod.dueAt ? whyStillThere(pod, node) : 'is terminating'}`);
  }
  const reasons = [...blocked, ...leaving];
  const more = reasons.length > REASONS_SHOWN ? [`and ${reasons.length - REASONS_SHOWN} more`] : [];
  if (reasons.length > 0) throw new NotYet([...reasons.slice(0, REASONS_SHOWN), ...more].join('; '));
  // A kubelet that is dead releases no volume.
  const attached = node.ready ? await stillAttached(api, node, all, drain) : [];
  if (attached.length > 0)
    throw new NotYet(`${node.name} still has ${attached.slice(0, REASONS_SHOWN).join(', ')} attached`);
}
