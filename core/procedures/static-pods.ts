/** The one sequence by which a control-plane node's static pods change, in an upgrade and in a rollback alike. */
import { CONTROLLERS, type Component } from '../kubeadm/components.ts';
import type { ControlPlaneNode } from '../run/records.ts';
import { checkHealth } from './nodes.ts';
import { about, either, phase, steps, titled, when } from './sequence.ts';
import type { Direction } from './steps.ts';

export function staticPodChangeOf(node: ControlPlaneNode, components: Component[], isOnlyMember: boolean) {
  const { etcd, selfHosted = false } = node.controlPlane;
  return {
    node: { name: node.name, instanceId: node.instanceId },
    components,
    changesOnlyControllers: components.every((component) => CONTROLLERS.includes(component)),
    changesEtcd: components.includes('etcd'),
    changesPeerUrl: etcd?.securing?.forward !== etcd?.securing?.back,
    hasStaticApiServer: !selfHosted,
    isOnlyMember,
    // The only member has no peer to get its data back from. Its snapshot is taken after the API server has stopped,
    // which a DaemonSet's API server cannot be made to do.
    needsOwnSnapshot: isOnlyMember && !selfHosted,
  };
}
type Change = ReturnType<typeof staticPodChangeOf>;

const waitForEtcd = about<Change>(() => ({ components: ['etcd'] }), 'wait-for-hash');

const changeEtcd = (direction: Direction) =>
  steps<Change>(
    direction === 'forward'
      ? steps(when('needsOwnSnapshot', 'snapshot-member'), 'upgrade-etcd')
      : steps('upgrade-etcd', when('needsOwnSnapshot', 'recover-member')),
    // Other members learn the new peer URL while this member starts. The only member has to be running to learn it.
    either(
      'isOnlyMember',
      steps(waitForEtcd, when('changesPeerUrl', 'announce-peer-url')),
      steps(when('changesPeerUrl', 'announce-peer-url'), waitForEtcd),
    ),
  );

const swap = (componentsOf: (change: Change) => Component[]) =>
  about<Change>((change) => ({ components: componentsOf(change) }), 'swap-manifest', 'wait-for-hash');

const onNode = ({ node }: Change) => ({ phase: 'control-plane' as const, node });

/**
 * Ends the kubelet's restart back-off, and disarms the node's watchdog. A self-hosted node keeps its kubelet running,
 * since only a kubelet that has never stopped can restart a DaemonSet's API server.
 */
export const endRestartBackOff = about<Change>(
  onNode,
  either(
    'hasStaticApiServer',
    'refresh-kubelet',
    about(() => ({ components: ['kube-apiserver'] }), 'revive-api-server', 'dismiss-stand-in'),
  ),
);

/**
 * The controller manager and the scheduler stop with the API server. Left running they would crash without it, and in a
 * rollback they would be newer than the API server for a moment.
 */
export const changeStaticPods = (direction: Direction) =>
  about<Change>(
    onNode,
    either(
      'changesOnlyControllers',
      steps(
        swap(({ components }) => components),
        'refresh-kubelet',
      ),
      steps(
        'leave-balancer',
        when('hasStaticApiServer', 'stop-api-server'),
        when('changesEtcd', changeEtcd(direction)),
        when(
          'hasStaticApiServer',
          swap(() => ['kube-apiserver']),
          swap(() => CONTROLLERS),
        ),
        endRestartBackOff,
        'rejoin-balancer',
      ),
    ),
  );

export const upgradeStaticPods = titled<Change & { soaks: boolean }>(
  "Upgrade a control-plane node's static pods",
  changeStaticPods('forward'),
  phase('control-plane', checkHealth),
);
