import type { V1Pod } from '@kubernetes/client-node';
import { PULLER_LABEL } from '../../../core/kubeadm/components.ts';
import { type Api, listAllPages } from './api.ts';

const CANNOT_PULL = ['ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];

/**
 * The containers of a prepull pod run a command that does not exist, so a container that has failed has had its image
 * pulled. containerd fails such a container when starting it. CRI-O fails when creating it, and keeps no container.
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
    // Before a DaemonSet's pod is scheduled, only its affinity names its node.
    node: spec?.nodeName ?? nodeSelectorTerms?.[0]?.matchFields?.[0]?.values?.[0] ?? '',
    /** A pod is unschedulable, for example, on a node that has reached its maximum number of pods. */
    isUnschedulable: status?.conditions?.some(({ reason }) => reason === 'Unschedulable') ?? false,
    isDone: containerStatuses.length > 0 && unpulled.length === 0,
    failure: failed && `${failed.image}: ${failed.state?.waiting?.message}`,
  };
}

export const listPrepullPods = (api: Api) =>
  listAllPages(
    (page) =>
      api.call('list the pods that pull images', ({ core }) =>
        core.listNamespacedPod({ namespace: 'kube-system', labelSelector: PULLER_LABEL, ...page }),
      ),
    progressOf,
  );
