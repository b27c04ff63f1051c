import { isDeepStrictEqual } from 'node:util';
import type { V1DaemonSet, V1Deployment } from '@kubernetes/client-node';
import type { Addon } from '../model/components.ts';
import type { Api } from './api.ts';

/** Helm, Argo CD, Flux, kOps and the add-on manager that kubespray labels for each leave one of these. */
const MANAGER_KEYS = [
  'app.kubernetes.io/managed-by',
  'meta.helm.sh/release-name',
  'argocd.argoproj.io/tracking-id',
  'argocd.argoproj.io/instance',
  'kustomize.toolkit.fluxcd.io/name',
  'addon.kops.k8s.io/name',
  'addonmanager.kubernetes.io/mode',
];

/** A selector cannot be changed, so one that differs was not written by kubeadm. */
const KUBEADMS_SELECTORS = { 'kube-proxy': { 'k8s-app': 'kube-proxy' }, coredns: { 'k8s-app': 'kube-dns' } };

/** What shows that something other than kubeadm manages an add-on, if anything does. */
export function otherManagerOf(addon: Addon, { metadata = {}, spec }: V1DaemonSet | V1Deployment) {
  const marks = { ...metadata.annotations, ...metadata.labels };
  const key = MANAGER_KEYS.find((each) => each in marks);
  const [owner] = metadata.ownerReferences ?? [];
  if (key) return `it has ${key}: ${marks[key]}`;
  if (owner) return `it is owned by the ${owner.kind} ${owner.name}`;
  return isDeepStrictEqual({ ...spec?.selector.matchLabels }, KUBEADMS_SELECTORS[addon])
    ? undefined
    : "its selector is not kubeadm's";
}

export interface Rollout {
  image: string;
  updated: number;
  /** What the rollout still lacks, if it is not complete. */
  unfinished?: string;
}

function rolloutOf(
  { metadata, spec, status }: V1DaemonSet | V1Deployment,
  { wanted = 0, total = 0, updated = 0, available = 0 },
): Rollout {
  const seen = (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0);
  const complete = seen && updated >= wanted && available >= wanted && total <= updated;
  const counts = seen ? `${updated} of ${wanted} pods updated and ${available} available` : 'not begun its rollout';
  return {
    image: spec?.template.spec?.containers[0]?.image ?? '',
    updated: seen ? updated : 0,
    unfinished: complete ? undefined : `${metadata?.name} has ${counts}`,
  };
}

const findDaemonSet = (api: Api, name: string) =>
  api.call(`read ${name}`, ({ apps }) => apps.readNamespacedDaemonSet({ namespace: 'kube-system', name }), {
    404: () => undefined,
  });

function countsOf({ status }: V1DaemonSet) {
  const {
    desiredNumberScheduled: wanted = 0,
    updatedNumberScheduled: updated,
    numberAvailable: available,
  } = status ?? {};
  return { wanted, updated, available };
}

/** One of kube-system, if it exists. */
export async function readDaemonSet(api: Api, name: string) {
  const set = await findDaemonSet(api, name);
  return (
    set && {
      ...rolloutOf(set, countsOf(set)),
      wanted: countsOf(set).wanted,
      template: JSON.stringify(set.spec?.template),
      strategy: { updateStrategy: set.spec?.updateStrategy ?? {}, minReadySeconds: set.spec?.minReadySeconds ?? 0 },
    }
  );
}

/** Returns nothing for an add-on that the cluster does without. */
export async function readAddon(api: Api, name: Addon): Promise<(Rollout & { otherManager?: string }) | undefined> {
  if (name === 'kube-proxy') {
    const set = await findDaemonSet(api, name);
    return set && { ...rolloutOf(set, countsOf(set)), otherManager: otherManagerOf(name, set) };
  }
  const deployment = await api.call(
    `read ${name}`,
    ({ apps }) => apps.readNamespacedDeployment({ namespace: 'kube-system', name }),
    { 404: () => undefined },
  );
  const { replicas: total, updatedReplicas: updated, availableReplicas: available } = deployment?.status ?? {};
  return (
    deployment && {
      ...rolloutOf(deployment, { wanted: deployment.spec?.replicas, total, updated, available }),
      otherManager: otherManagerOf(name, deployment),
    }
  );
}
