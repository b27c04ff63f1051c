import { type Component, KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { daemonSetOf } from '../../../core/kubeadm/self-hosting.ts';
import type { Mirror } from '../../../core/policy/component-status.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { readDaemonSet } from './addons.ts';
import { type Api, listAllPages, readIfExists } from './api.ts';
import type { Node } from './nodes.ts';

const namespace = 'kube-system';

/** Lists the control plane's mirror pods, and returns a function that finds the pod of a component on a node. */
export async function readMirrorPods(api: Api) {
  const labelSelector = 'tier=control-plane';
  const mirrors = new Map(
    await listAllPages(
      (page) =>
        api.call('list mirror pods', ({ core }) => core.listNamespacedPod({ namespace, labelSelector, ...page })),
      ({ metadata, spec, status }): [string | undefined, Mirror] => [
        metadata?.name,
        {
          hash: metadata?.annotations?.['kubernetes.io/config.hash'] ?? '',
          image: spec?.containers[0]?.image ?? '',
          ready: status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false,
        },
      ],
    ),
  );
  return (nodeName: string, component: Component) => mirrors.get(`${component}-${nodeName}`);
}

/** The versions that the Nodes and their mirror pods show. */
export function runningOn(nodes: Node[], mirrorOf: Awaited<ReturnType<typeof readMirrorPods>>) {
  const mirrored = (components: readonly Component[]) =>
    components.flatMap((component) =>
      nodes.flatMap(({ name: subject }) => {
        const mirror = mirrorOf(subject, component);
        return mirror ? { subject, component, version: tagOf(mirror.image) } : [];
      }),
    );
  const kubelets = nodes.map(({ name, kubelet }) => ({ subject: name, component: 'kubelet', version: kubelet }));
  return { controlPlane: mirrored(KUBERNETES_COMPONENTS), etcd: mirrored(['etcd']), kubelets };
}

/** The DaemonSets of the self-hosted control-plane components. */
export async function readSelfHosted(api: Api) {
  const sets = await Promise.all(KUBERNETES_COMPONENTS.map((component) => readDaemonSet(api, daemonSetOf(component))));
  return new Map(
    KUBERNETES_COMPONENTS.flatMap((component: Component, index) =>
      sets[index] ? [[component, sets[index]] as const] : [],
    ),
  );
}

export async function whyNotRolledOut(api: Api, component: Component, image: string) {
  const set = await readDaemonSet(api, daemonSetOf(component));
  return set?.image === image
    ? set.unfinished
    : `expected ${daemonSetOf(component)} to have ${image}, and saw ${set?.image ?? 'no such DaemonSet'}`;
}

async function readConfigMap(api: Api, name: string, key: string) {
  const found = await readIfExists(api, name, ({ core }) => core.readNamespacedConfigMap({ namespace, name }));
  return found?.data?.[key];
}

/** The text of kubeadm's ClusterConfiguration, or undefined in a cluster that kubeadm did not create. */
export const readClusterConfiguration = (api: Api) => readConfigMap(api, 'kubeadm-config', 'ClusterConfiguration');

export const readKubeletConfiguration = (api: Api) => readConfigMap(api, 'kubelet-config', 'kubelet');

/** The namespace kube-system cannot be deleted, so its UID identifies the cluster. */
export async function readClusterUid(api: Api) {
  const found = await api.call(`read the namespace ${namespace}`, ({ core }) =>
    core.readNamespace({ name: namespace }),
  );
  return found.metadata?.uid ?? '';
}
