import type { V1Pod } from '@kubernetes/client-node';
import { NotYet } from '../model/errors.ts';
import { type Api, allOf, statusOf } from './api.ts';
import { cordon, type Node } from './nodes.ts';

const REASONS_SHOWN = 3;

const summarize = ({ metadata = {}, status }: V1Pod) => ({
  name: metadata.name ?? '',
  namespace: metadata.namespace ?? '',
  uid: metadata.uid,
  mirror: metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined,
  owner: metadata.ownerReferences?.find(({ controller }) => controller)?.kind,
  finished: status?.phase === 'Succeeded' || status?.phase === 'Failed',
  terminating: metadata.deletionTimestamp !== undefined,
});
type Pod = ReturnType<typeof summarize>;

/** The pods that keep a node from being drained. Mirror and DaemonSet pods belong to the node, and would only come back. */
async function podsToMove(api: Api, nodeName: string) {
  const fieldSelector = `spec.nodeName=${nodeName}`;
  const pods = await allOf(
    (page) =>
      api.call(`list the pods on ${nodeName}`, ({ core }) => core.listPodForAllNamespaces({ fieldSelector, ...page })),
    summarize,
  );
  return pods.filter(({ mirror, owner }) => !mirror && owner !== 'DaemonSet');
}

/** Asks for a pod's eviction, and says what stands in its way, if anything does. */
async function evict(api: Api, { name, namespace, uid, owner, finished, terminating }: Pod) {
  const pod = `${namespace}/${name}`;
  if (terminating) return undefined;
  if (!owner && !finished)
    return `${pod} has no controller to start it elsewhere, so it must be moved or deleted by hand`;
  const body = { metadata: { name, namespace }, deleteOptions: { preconditions: { uid } } };
  const evicted = () => undefined;
  return api.call(
    `evict ${pod}`,
    ({ core }) => core.createNamespacedPodEviction({ name, namespace, body }).then(evicted),
    {
      404: evicted,
      409: evicted,
      429: (error) => {
        const { message, details } = statusOf(error);
        return `${pod} cannot be evicted yet: ${details?.causes?.[0]?.message ?? message}`;
      },
    },
  );
}

/** Cordons the node and evicts what the budgets allow. Throws NotYet until no pod is left. Never deletes one. */
export async function drainOnce(api: Api, node: Node, runId: string) {
  await cordon(api, node, runId);
  const blocked = [];
  const leaving = [];
  for (const pod of await podsToMove(api, node.name)) {
    const obstacle = await evict(api, pod);
    if (obstacle) blocked.push(obstacle);
    else leaving.push(`${pod.namespace}/${pod.name} is terminating`);
  }
  const reasons = [...blocked, ...leaving];
  const more = reasons.length > REASONS_SHOWN ? [`and ${reasons.length - REASONS_SHOWN} more`] : [];
  if (reasons.length > 0) throw new NotYet([...reasons.slice(0, REASONS_SHOWN), ...more].join('; '));
}
