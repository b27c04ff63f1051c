import { isDeepStrictEqual } from 'node:util';
import type { V1DaemonSet, V1Deployment } from '@kubernetes/client-node';
import type { Addon } from '../../../core/kubeadm/components.ts';
import { type Api, readIfExists } from './api.ts';

const namespace = 'kube-system';

/** The labels and annotations by which Helm, Argo CD, Flux, kOps and kubespray mark an object as theirs. */
const MANAGER_KEYS = [
  'app.kubernetes.io/managed-by',
  'meta.helm.sh/release-name',
  'argocd.argoproj.io/tracking-id',
  'argocd.argoproj.io/instance',
  'kustomize.toolkit.fluxcd.io/name',
  'addon.kops.k8s.io/name',
  'addonmanager.kubernetes.io/mode',
];

/** A selector is immutable, so an add-on with a different selector was not created by kubeadm. */
const KUBEADM_SELECTORS = { 'kube-proxy': { 'k8s-app': 'kube-proxy' }, coredns: { 'k8s-app': 'kube-dns' } };

/** The evidence that a tool other than kubeadm manages an add-on, or undefined if there is none. */
export function otherManagerOf(addon: Addon, { metadata = {}, spec }: V1DaemonSet | V1Deployment) {
  const marks = { ...metadata.annotations, ...metadata.labels };
  const key = MANAGER_KEYS.find((each) => each in marks);
  const [owner] = metadata.ownerReferences ?? [];
  if (key) return `it has ${key}: ${marks[key]}`;
  if (owner) return `it is owned by the ${owner.kind} ${owner.name}`;
  return isDeepStrictEqual({ ...spec?.selector.matchLabels }, KUBEADM_SELECTORS[addon])
    ? undefined
    : "its selector is not kubeadm's";
}

type Counts = Partial<Record<'wanted' | 'total' | 'updated' | 'available', number>>;

function rolloutOf({ metadata, spec, status }: V1DaemonSet | V1Deployment, counts: Counts) {
  const { wanted = 0, total = 0, updated = 0, available = 0 } = counts;
  const observed = (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0);
  const complete = observed && updated >= wanted && available >= wanted && total <= updated;
  const progress = observed
    ? `${updated} of ${wanted} pods updated and ${available} available`
    : 'not begun its rollout';
  return {
    image: spec?.template.spec?.containers[0]?.image ?? '',
    wanted,
    updated: observed ? updated : 0,
    /** A description of the rollout's progress, or undefined once the rollout is complete. */
    unfinished: complete ? undefined : `${metadata?.name} has ${progress}`,
  };
}

const findDaemonSet = (api: Api, name: string) =>
  readIfExists(api, name, ({ apps }) => apps.readNamespacedDaemonSet({ namespace, name }));

const countsOf = ({ status }: V1DaemonSet): Counts => ({
  wanted: status?.desiredNumberScheduled,
  updated: status?.updatedNumberScheduled,
  available: status?.numberAvailable,
});

/** Reads a DaemonSet in kube-system. Returns undefined if the DaemonSet does not exist. */
export async function readDaemonSet(api: Api, name: string) {
  const set = await findDaemonSet(api, name);
  return (
    set && {
      ...rolloutOf(set, countsOf(set)),
      template: JSON.stringify(set.spec?.template),
      strategy: { updateStrategy: set.spec?.updateStrategy ?? {}, minReadySeconds: set.spec?.minReadySeconds ?? 0 },
    }
  );
}

export type AddonRollout = ReturnType<typeof rolloutOf> & {
  otherManager?: string;
  /** The add-on is an OnDelete DaemonSet or a paused Deployment, so a new template does not replace its pods. */
  needsManualRollout?: boolean;
  /** The value of the label pod-template-generation on a DaemonSet's updated pods. */
  generation?: string;
};

/** With the OnDelete strategy the operator decides when pods are replaced, so every pod counts as updated. */
async function readKubeProxy(api: Api): Promise<AddonRollout | undefined> {
  const set = await findDaemonSet(api, 'kube-proxy');
  if (!set) return undefined;
  const counts = countsOf(set);
  const isOnDelete = set.spec?.updateStrategy?.type === 'OnDelete';
  return {
    ...rolloutOf(set, isOnDelete ? { ...counts, updated: counts.wanted } : counts),
    otherManager: otherManagerOf('kube-proxy', set),
    needsManualRollout: isOnDelete,
    generation: set.metadata?.annotations?.['deprecated.daemonset.template.generation'],
  };
}

/** Returns undefined if the cluster does not have the add-on. */
export async function readAddon(api: Api, name: Addon): Promise<AddonRollout | undefined> {
  if (name === 'kube-proxy') return readKubeProxy(api);
  const deployment = await readIfExists(api, name, ({ apps }) => apps.readNamespacedDeployment({ namespace, name }));
  if (!deployment) return undefined;
  const { replicas: total, updatedReplicas: updated, availableReplicas: available } = deployment.status ?? {};
  const { replicas: wanted, paused = false } = deployment.spec ?? {};
  return {
    ...rolloutOf(deployment, paused ? { wanted, updated: wanted, available } : { wanted, total, updated, available }),
    otherManager: otherManagerOf(name, deployment),
    needsManualRollout: paused,
  };
}
