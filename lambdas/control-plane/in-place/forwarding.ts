/** A node that forwards its API server's connections to another node stays in its load balancer while that restarts. */

import { awaitAll } from '../../../core/await-all.ts';
import type { Component } from '../../../core/kubeadm/components.ts';
import type { ControlPlaneContext } from '../context.ts';
import { whyNotForwarded } from '../forwarding-proof.ts';

function parametersOf({ node, others, certificatesDir }: ControlPlaneContext) {
  const peers = others.flatMap(({ controlPlane }) => controlPlane.endpoint ?? []);
  return { probe: { PKI: certificatesDir, ENDPOINT: node.controlPlane.endpoint ?? '' }, peers };
}

export function startForwarding(context: ControlPlaneContext) {
  const { probe, peers } = parametersOf(context);
  return context.hosts.run(context.node, 'start-forwarding', { ...probe, OTHER_ENDPOINTS: peers.join(' ') });
}

/** Has the node forward, and returns why another node does not see that work, if it does not. */
export async function startAndProveForwarding(context: ControlPlaneContext) {
  const { hosts, others, direction } = context;
  const { probe, peers } = parametersOf(context);
  // In an upgrade every other node has just answered, so one of them starts probing at once, which saves a round trip.
  const early = direction === 'forward' ? others[0] : undefined;
  const [{ peer, refusal }, earlyFailure] = await awaitAll([
    startForwarding(context),
    early && whyNotForwarded(hosts, early, probe, peers),
  ]);
  const prober = others.find(({ controlPlane }) => controlPlane.endpoint === peer);
  if (!prober) return refusal;
  return early && !earlyFailure ? undefined : whyNotForwarded(hosts, prober, probe, peers);
}

/** The node waits until `healthy` are. With no such component it stops at once. */
export const stopForwarding = ({ hosts, node }: ControlPlaneContext, healthy: Component[]) =>
  hosts.run(node, 'stop-forwarding', { AFTER: healthy.join(' ') });
