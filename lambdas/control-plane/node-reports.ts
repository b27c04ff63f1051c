import { onEachNode } from '../../core/await-all.ts';
import { componentsIn } from '../../core/kubeadm/components.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { NodeReport } from '../../core/run/outage.ts';
import type { ControlPlaneNode } from '../../core/run/records.ts';
import { findInstance, isShuttingDownOrTerminated } from '../clients/ec2/instances.ts';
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
    const state = !instance || isShuttingDownOrTerminated(instance) ? 'gone' : 'silent';
    return { name, instanceId, state, down: [], crashing: [] };
  }
  return {
    name,
    instanceId,
    state: 'answered',
    down: components.filter((component) => !seen[component]?.healthy),
    crashing: components.filter((component) => seen[component]?.crashing),
  };
}

/** Asks every control-plane node once for the status of its components. The Kubernetes API is not needed. */
export const askControlPlane = (hosts: Hosts, nodes: ControlPlaneNode[]) =>
  onEachNode(nodes, (node) => reportOf(hosts, node, 0));

/**
 * Like askControlPlane, but watches a component that is down for a while longer, in case it is only restarting.
 * `stoppedId` is a node whose components replank itself has stopped, which is not watched.
 */
export const watchControlPlane = (hosts: Hosts, nodes: ControlPlaneNode[], stoppedId?: string) =>
  onEachNode(nodes, async (node) => {
    const report = await reportOf(hosts, node, 0);
    const isConclusive = node.instanceId === stoppedId || report.down.length === report.crashing.length;
    return isConclusive ? report : reportOf(hosts, node, WATCH_SECONDS);
  });
