/** Tries, without touching any client's connection, whether each control-plane node can forward its API server's traffic. */

import { isIPv4, isIPv6 } from 'node:net';
import { asksForChange, coversControlPlane } from '../../../core/api/scope.ts';
import { onEachNode } from '../../../core/await-all.ts';
import { onStepFailed } from '../../../core/run/errors.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { whyNotForwarded } from '../../control-plane/forwarding-proof.ts';
import { type ControlPlaneFacts, type InspectedNode, targetsFor } from './control-plane-facts.ts';

/** The source ports of a test's connections. Linux picks lower ones for any other connection. */
const PORTS = '61000-61099';

export interface ForwardingTest {
  node: string;
  /** Why the node has to be deregistered instead. */
  refusal?: string;
}

export const endpointOf = ({ nodeConfig: { advertiseAddress, bindPort } }: InspectedNode) =>
  isIPv4(advertiseAddress) ? `${advertiseAddress}:${bindPort}` : undefined;

/** What rules forwarding out without a test. */
function obstacleOn(node: InspectedNode, facts: ControlPlaneFacts) {
  const { networkBalancing, isSelfHosted, controlPlane, server } = facts;
  const { bindPort } = node.nodeConfig;
  const targets = targetsFor(facts, node);
  if (isSelfHosted) return 'its API server is self-hosted';
  if (
    !controlPlane.every(endpointOf) ||
    targets.some(({ id }) => isIPv6(id)) ||
    networkBalancing.some(({ isIpv6 }) => isIpv6)
  )
    return 'its API server is reached over IPv6';
  const ports = [...targets.map(({ port }) => port), ...networkBalancing.map(({ healthCheckPort }) => healthCheckPort)];
  const otherPort = ports.find((port) => port !== undefined && port !== bindPort);
  if (otherPort) return `the load balancer uses or checks port ${otherPort}, and the API server listens at ${bindPort}`;
  // Another node's certificate need not have this node's name or address.
  if ([node.name, ...node.addresses].includes(new URL(server).hostname))
    return "replank's kubeconfig names this node, and not the load balancer";
  return undefined;
}

async function testOn(hosts: Hosts, { kubeadm }: ControlPlaneFacts, node: InspectedNode, others: InspectedNode[]) {
  const [prober = node] = others;
  // The prober is the last choice of peer, so that three nodes take part wherever there are three.
  const peers = others.toReversed().flatMap((other) => endpointOf(other) ?? []);
  const probe = {
    PKI: kubeadm.certificatesDir,
    ENDPOINT: endpointOf(node) ?? '',
    ADDRESS: prober.nodeConfig.advertiseAddress,
    PORTS,
  };
  const { refusal } = await hosts.run(node.host, 'test-forwarding', { ...probe, OTHER_ENDPOINTS: peers.join(' ') });
  return refusal || whyNotForwarded(hosts, prober.host, probe, peers);
}

/** Returns no test if the request restarts no API server in place, or one is not healthy. */
export async function testForwarding(hosts: Hosts, facts: ControlPlaneFacts): Promise<ForwardingTest[]> {
  const { controlPlane, settings, intent, apiTargetGroups } = facts;
  const restartsInPlace =
    intent.kind === 'renew-certificates' ||
    (asksForChange(intent) && coversControlPlane(intent) && !facts.replacesControlPlane);
  const hasPeers = controlPlane.length > 1 && controlPlane.every(({ healthy }) => healthy['kube-apiserver']);
  if (settings.leaveBalancerBy !== 'forwarding' || apiTargetGroups.length === 0 || !restartsInPlace || !hasPeers)
    return [];
  return onEachNode(controlPlane, async (node) => {
    const index = controlPlane.indexOf(node);
    const others = [...controlPlane.slice(index + 1), ...controlPlane.slice(0, index)];
    const refusal = obstacleOn(node, facts) ?? (await testOn(hosts, facts, node, others).catch(onStepFailed(String)));
    return { node: node.name, refusal };
  });
}

export const canForward = ({ forwardingTests }: { forwardingTests: ForwardingTest[] }, { name }: { name: string }) =>
  forwardingTests.some(({ node, refusal }) => node === name && !refusal);
