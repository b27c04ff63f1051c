import type { V1Pod } from '@kubernetes/client-node';
import { PULLER } from '../../../core/kubeadm/components.ts';
import { type Api, allOf } from './api.ts';

const CANNOT_PULL = ['ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];

/**
 * Their command does not exist, so a container that has been tried has had its image pulled. containerd fails it at its
 * start. CRI-O fails it at its creation, and keeps no container.
 */
function progressOf({ spec, status }: V1Pod) {
  const { containerStatuses = [] } = status ?? {};
  const unpulled = containerStatuses.filter(
    ({ imageID, state, lastState }) =>
      !(imageID || state?.terminated || lastState?.terminated || state?.waiting?.reason === 'CreateContainerError'),
  );
  const failed = unpulled.find(({ state }) => CANNOT_PULL.includes(state?.waiting?.reason ?? ''));
  const { nodeSelectorTerms } = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? {};
  return {
    // Until it is scheduled, a DaemonSet's pod names its node in its affinity.
    node: spec?.nodeName ?? nodeSelectorTerms?.[0]?.matchFields?.[0]?.values?.[0] ?? '',
    /** Such as on a node that has as many pods as it may. */
    isUnschedulable: status?.conditions?.some(({ reason }) => reason === 'Unschedulable') ?? false,
    isDone: containerStatuses.length > 0 && unpulled.length === 0,
    failure: failed && `${failed.image}: ${failed.state?.waiting?.message}`,
  };
}

export const listPullers = (api: Api) =>
  allOf(
    (page) =>
      api.call('list the pods that pull images', ({ core }) =>
        core.listNamespacedPod({ namespace: 'kube-system', labelSelector: PULLER, ...page }),
      ),
    progressOf,
  );
