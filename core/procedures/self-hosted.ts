/** The one sequence by which a control-plane component that runs as a DaemonSet changes, in an upgrade and in a rollback alike. */
import type { Component } from '../kubeadm/components.ts';
import type { ControlPlaneNode } from '../run/records.ts';
import { checkHealth } from './nodes.ts';
import { about, each, type Part, steps, titled, when } from './sequence.ts';
import type { Direction } from './steps.ts';

export const componentOn = ({ name, instanceId }: ControlPlaneNode, component: Component) => ({
  node: { name, instanceId },
  isApiServer: component === 'kube-apiserver',
  components: [component],
});
type ComponentOnNode = ReturnType<typeof componentOn>;

/**
 * A temporary static pod serves while the DaemonSet's pod is replaced. The only pod of a component needs one. So does
 * every API server, since a kubelet may know no other than its own node's, and would never hear of the next pod.
 */
export function daemonSetChangeOf(
  nodes: ControlPlaneNode[],
  component: Component,
  hasTemporaryPod: (node: ControlPlaneNode) => boolean = () => false,
) {
  const usesTemporaryPod = component === 'kube-apiserver' || nodes.length === 1;
  const lacking = nodes.filter((node) => usesTemporaryPod && !hasTemporaryPod(node));
  return {
    components: [component],
    nodesNeedingTemporaryPod: lacking.map((node) => componentOn(node, component)),
    nodes: nodes.map((node, index) => ({
      ...componentOn(node, component),
      usesTemporaryPod,
      soaks: index === 0 && component === 'kube-apiserver',
    })),
  };
}
type Change = ReturnType<typeof daemonSetChangeOf>;

/** An API server and its temporary pod share one port, so the node is out of the load balancer while they change places. */
const outOfService = <Facts extends ComponentOnNode>(...parts: Part<Facts>[]) =>
  about<Facts>(
    ({ node, components }) => ({ phase: 'self-hosted', node, components }),
    when<ComponentOnNode>('isApiServer', 'leave-balancer'),
    ...parts,
    when<ComponentOnNode>('isApiServer', 'rejoin-balancer'),
  );

export const stopTemporaryPod = outOfService('dismiss-stand-in');

type NodeChange = Change['nodes'][number];
const verifyNewPod = outOfService<NodeChange>(when('usesTemporaryPod', 'dismiss-stand-in'), 'wait-for-hash');

export const changeDaemonSet = (direction: Direction) =>
  titled<Change>(
    'Upgrade a self-hosted component',
    about(
      ({ components }) => ({ phase: 'self-hosted', components }),
      each('nodesNeedingTemporaryPod', outOfService('raise-stand-in')),
      'roll-daemon-set',
      each('nodes', direction === 'forward' ? steps<NodeChange>(verifyNewPod, checkHealth) : verifyNewPod),
    ),
  );
