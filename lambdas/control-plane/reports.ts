import { componentsIn } from '../../core/kubeadm/components.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { NodeReport } from '../../core/run/outage.ts';
import type { ControlPlaneNode } from '../../core/run/records.ts';
import { onEach } from '../../core/together.ts';
import { findInstance, isGoing } from '../clients/ec2/instances.ts';
import type { Hosts } from '../clients/run-command/hosts.ts';

/** Long enough for a component that is only restarting to come back. */
const WATCH_SECONDS = 10;

async function reportOf(hosts: Hosts, node: ControlPlaneNode, seconds: number): Promise<NodeReport> {
  const { name, instanceId } = node;
  const components = componentsIn(node.controlPlane.manifests);
  const seen = await hosts
    .run(node, 'witness', { COMPONENTS: components.join(' '), WATCH_SECONDS: String(seconds) })
    .catch((error: unknown) => {
      if (error instanceof NotYet || error instanceof StepFailed) return undefined;
      throw error;
    });
  if (!seen) {
    const instance = await findInstance(instanceId);
    return { name, instanceId, state: !instance || isGoing(instance) ? 'gone' : 'silent', down: [], crashing: [] };
  }
  return {
    name,
    instanceId,
    state: 'answered',
    down: components.filter((component) => !seen[component]?.healthy),
    crashing: components.filter((component) => seen[component]?.crashing),
  };
}

/** One look at every control-plane node. It needs nothing of the Kubernetes API. */
export const askControlPlane = (hosts: Hosts, nodes: ControlPlaneNode[]) =>
  onEach(nodes, (node) => reportOf(hosts, node, 0));

/** The same, with a longer second look at what is down, except on a node whose components replank itself has stopped. */
export const watchControlPlane = (hosts: Hosts, nodes: ControlPlaneNode[], stoppedId?: string) =>
  onEach(nodes, async (node) => {
    const report = await reportOf(hosts, node, 0);
    const isSettled = node.instanceId === stoppedId || report.down.length === report.crashing.length;
    return isSettled ? report : reportOf(hosts, node, WATCH_SECONDS);
  });
