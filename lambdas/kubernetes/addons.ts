import type { V1DaemonSet, V1Deployment } from '@kubernetes/client-node';
import type { Addon } from '../model/components.ts';
import type { Api } from './api.ts';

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

/** One of kube-system, if it exists. */
export async function readDaemonSet(api: Api, name: string) {
  const set = await api.call(
    `read ${name}`,
    ({ apps }) => apps.readNamespacedDaemonSet({ namespace: 'kube-system', name }),
    { 404: () => undefined },
  );
  const {
    desiredNumberScheduled: wanted = 0,
    updatedNumberScheduled: updated,
    numberAvailable: available,
  } = set?.status ?? {};
  return (
    set && {
      ...rolloutOf(set, { wanted, updated, available }),
      wanted,
      template: JSON.stringify(set.spec?.template),
      strategy: { updateStrategy: set.spec?.updateStrategy ?? {}, minReadySeconds: set.spec?.minReadySeconds ?? 0 },
    }
  );
}

/** Returns nothing for an add-on that the cluster does without. */
export async function readAddon(api: Api, name: Addon): Promise<Rollout | undefined> {
  if (name === 'kube-proxy') return readDaemonSet(api, name);
  const deployment = await api.call(
    `read ${name}`,
    ({ apps }) => apps.readNamespacedDeployment({ namespace: 'kube-system', name }),
    { 404: () => undefined },
  );
  const { replicas: total, updatedReplicas: updated, availableReplicas: available } = deployment?.status ?? {};
  return deployment && rolloutOf(deployment, { wanted: deployment.spec?.replicas, total, updated, available });
}
