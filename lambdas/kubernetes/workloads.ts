import type { V1PersistentVolume, V1Pod, V1PodDisruptionBudget } from '@kubernetes/client-node';
import { selects } from '../model/selectors.ts';
import { type Api, allOf } from './api.ts';

/** Small, since a plan holds one for every pod of the cluster. */
function summarize({ metadata = {}, spec, status }: V1Pod) {
  const { volumes = [] } = spec ?? {};
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const isMirror = metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
  return {
    name: metadata.name ?? '',
    namespace: metadata.namespace ?? '',
    uid: metadata.uid,
    labels: metadata.labels ?? {},
    node: spec?.nodeName ?? '',
    owner: owner?.name,
    /** Mirror and DaemonSet pods would only come back. */
    belongsToNode: owner?.kind === 'DaemonSet' || isMirror,
    finished: status?.phase === 'Succeeded' || status?.phase === 'Failed',
    ready: status?.conditions?.some(({ type, status: holds }) => type === 'Ready' && holds === 'True') ?? false,
    isMirror,
    ownerKind: owner?.kind,
    restarts: status?.containerStatuses?.[0]?.restartCount ?? 0,
    createdAt: new Date(metadata.creationTimestamp ?? 0).getTime(),
    /** When its grace period ends, once it has been told to go. */
    dueAt: metadata.deletionTimestamp && new Date(metadata.deletionTimestamp).getTime(),
    finalizers: metadata.finalizers ?? [],
    toleratesCordon:
      spec?.tolerations?.some(
        ({ key, operator, effect = 'NoSchedule' }) =>
          effect === 'NoSchedule' && (key ? key === 'node.kubernetes.io/unschedulable' : operator === 'Exists'),
      ) ?? false,
    claims: volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []),
    scratch: volumes.flatMap(({ name, emptyDir }) => (emptyDir && emptyDir.medium !== 'Memory' ? name : [])),
  };
}
export type Pod = ReturnType<typeof summarize>;

/** On one node, or on any. */
export function listPods(api: Api, nodeName?: string) {
  const fieldSelector = nodeName && `spec.nodeName=${nodeName}`;
  const what = nodeName ? `list the pods on ${nodeName}` : 'list pods';
  return allOf(
    (page) => api.call(what, ({ core }) => core.listPodForAllNamespaces({ fieldSelector, ...page })),
    summarize,
  );
}

export const listSystemPods = (api: Api) =>
  allOf(
    (page) =>
      api.call('list the pods of kube-system', ({ core }) =>
        core.listNamespacedPod({ namespace: 'kube-system', ...page }),
      ),
    summarize,
  );

export const podsToMove = async (api: Api) => (await listPods(api)).filter(({ belongsToNode }) => !belongsToNode);

/** The Deployment whose pod this is, if a second one could run beside it. */
export function deploymentOf({ owner = '', ownerKind, labels, claims }: Pod) {
  const suffix = `-${labels['pod-template-hash']}`;
  return ownerKind === 'ReplicaSet' && owner.endsWith(suffix) && claims.length === 0
    ? owner.slice(0, -suffix.length)
    : undefined;
}

const summarizeBudget = ({ metadata = {}, spec = {}, status }: V1PodDisruptionBudget) => ({
  name: metadata.name ?? '',
  namespace: metadata.namespace ?? '',
  selector: spec.selector,
  /** It asks for one pod however many there are, so a second would satisfy it. */
  needsOne: spec.minAvailable === 1,
  expected: status?.expectedPods ?? 0,
  needed: status?.desiredHealthy ?? 0,
  healthy: status?.currentHealthy ?? 0,
});
export type Budget = ReturnType<typeof summarizeBudget>;

export const listBudgets = (api: Api) =>
  allOf(
    (page) => api.call('list disruption budgets', ({ policy }) => policy.listPodDisruptionBudgetForAllNamespaces(page)),
    summarizeBudget,
  );

/** A budget without a selector selects no pod. */
export const budgetsOver = (pod: Pod, budgets: Budget[]) =>
  budgets.filter(({ namespace, selector }) => namespace === pod.namespace && selector && selects(selector, pod.labels));

const localClaimOf = ({ spec: { local, hostPath, claimRef } = {} }: V1PersistentVolume) =>
  (local ?? hostPath) && claimRef ? [`${claimRef.namespace}/${claimRef.name}`] : [];

/** The claims whose data is on a node's own disk, each as namespace/name. */
export const listLocalClaims = async (api: Api) =>
  (await allOf((page) => api.call('list volumes', ({ core }) => core.listPersistentVolume(page)), localClaimOf)).flat();

export const listNamespaceLabels = async (api: Api) =>
  new Map(
    await allOf(
      (page) => api.call('list namespaces', ({ core }) => core.listNamespace(page)),
      ({ metadata }) => [metadata?.name, metadata?.labels ?? {}] as const,
    ),
  );
