/** A node that forwards its API server's connections to another node stays in its load balancer while that restarts. */

import { awaitAll } from '../../../core/await-all.ts';
import type { Component } from '../../../core/kubeadm/components.ts';
import { NotYet, onStepFailed } from '../../../core/run/errors.ts';
import { within } from '../../runtime/step.ts';
import type { ControlPlaneContext } from '../context.ts';
import { requireHealthyOn } from '../context.ts';
import { whyNotForwarded } from '../forwarding-proof.ts';

function parametersOf({ node, others, certificatesDir }: ControlPlaneContext) {
  const peers = others.flatMap(({ controlPlane }) => controlPlane.endpoint ?? []);
  return { probe: { PKI: certificatesDir, ENDPOINT: node.controlPlane.endpoint ?? '' }, peers };
}

export function startForwarding(context: ControlPlaneContext, attempt?: string) {
  const { probe, peers } = parametersOf(context);
  return context.hosts.run(context.node, 'start-forwarding', { ...probe, OTHER_ENDPOINTS: peers.join(' ') }, attempt);
}

async function whyUnproven(context: ControlPlaneContext) {
  const { hosts, others, direction } = context;
  const { probe, peers } = parametersOf(context);
  // In an upgrade every other node has just answered, so one of them starts probing at once, which saves a round trip.
  if (direction === 'forward' && others[0]) {
    const [{ peer }, failure] = await awaitAll([
      startForwarding(context),
      whyNotForwarded(hosts, others[0], probe, peers),
    ]);
    if (peer && !failure) return undefined;
  }
  const { peer, refusal } = await startForwarding(context, 'then-probe');
  const prober = others.find(({ controlPlane }) => controlPlane.endpoint === peer);
  return prober ? whyNotForwarded(hosts, prober, probe, peers) : refusal;
}

/** Long enough to send a lost command again, and much shorter than deregistering. */
const PROOF_SECONDS = 200;

/** Has the node forward, and returns why another node does not see that work, if it does not. */
export const startAndProveForwarding = (context: ControlPlaneContext) =>
  within(PROOF_SECONDS, context.run, whyUnproven(context)).catch(onStepFailed(String));

/** The node stops forwarding once the components in `healthy` are healthy, or at once if the list is empty. */
export const stopForwarding = ({ hosts, node }: ControlPlaneContext, healthy: Component[]) =>
  hosts.run(node, 'stop-forwarding', { AFTER: healthy.join(' ') });

/** A node that Run Command does not reach stops forwarding by itself, and the word of another node is then enough. */
export async function endForwardingOnceReady(context: ControlPlaneContext) {
  const { hosts, node, others } = context;
  const { probe } = parametersOf(context);
  await stopForwarding(context, ['kube-apiserver']).catch(async (error: unknown) => {
    if (!(error instanceof NotYet)) throw error;
    const answers = await Promise.allSettled(others.map((other) => hosts.run(other, 'probe-forwarding', probe)));
    if (answers.some((each) => each.status === 'fulfilled' && each.value.answeredBy === probe.ENDPOINT)) return;
    await requireHealthyOn(node, context, ['kube-apiserver']);
    throw error;
  });
}
