import { type Finding, finding, listNames, namesOf } from '../../../core/api/findings.ts';
import { type ControlPlaneFacts, targetsFor } from '../facts/control-plane-facts.ts';
import type { PlanFacts } from '../facts/flag-probes.ts';
import { restartsComponents } from '../planned-rehearsal.ts';

/** Each API server is a healthy target, so that any of them can be taken out of the load balancer. */
export function* checkBalancer(facts: ControlPlaneFacts): Iterable<Finding> {
  const { controlPlane, apiTargetGroups, cluster } = facts;
  if (controlPlane.length < 2) return;
  if (apiTargetGroups.length === 0) {
    yield finding(
      'no-target-groups',
      cluster,
      'No target group is named, or attached to an Auto Scaling group of the control plane, so clients may be sent to an API server that is stopping.',
      'Name the target groups of the API load balancer under "targetGroups" in clusters.yaml.',
    );
  }
  for (const node of controlPlane) {
    for (const group of apiTargetGroups) {
      const state = targetsFor(facts, node).find((target) => target.group === group)?.state ?? 'not registered';
      if (state === 'healthy') continue;
      yield finding(
        'target-unhealthy',
        node.name,
        `${node.name} is ${state} in ${group}.`,
        `Make ${node.name} a healthy target of that target group first.`,
      );
    }
  }
}

/** Health checks take a while to notice a stop. Requests fail meanwhile, unless the API server has a shutdown delay. */
export function* checkShutdownDelay(facts: ControlPlaneFacts): Iterable<Finding> {
  const { controlPlane, settings, cluster, isSelfHosted } = facts;
  if (controlPlane.length < 2 || isSelfHosted || settings.leaveBalancerBy !== 'health-checks') return;
  const withoutDelay = controlPlane.filter(
    ({ live }) => !/[1-9]/.test(live['kube-apiserver'].flags.get('shutdown-delay-duration') ?? ''),
  );
  if (withoutDelay.length === 0) return;
  yield finding(
    'no-shutdown-delay',
    cluster,
    `The API server stops at once on ${namesOf(withoutDelay)}, and gets new connections until its health checks have failed.`,
    'Give the API server a --shutdown-delay-duration that outlasts the health checks, of 25s at most, or remove "leaveBalancerBy".',
  );
}

/** The nodes that are due to restart their API server, and have failed the test of forwarding. */
function failedForwardingTests(facts: PlanFacts) {
  const changesKubelets = facts.controlPlane.some(({ needsUpgrade }) => needsUpgrade);
  return restartsComponents(facts) || changesKubelets ? facts.forwardingTests.filter(({ refusal }) => refusal) : [];
}

export function* checkForwarding(facts: PlanFacts): Iterable<Finding> {
  for (const { node, refusal } of failedForwardingTests(facts))
    yield finding(
      'cannot-forward',
      node,
      `${node} will be deregistered while its API server restarts, which takes minutes each way. It cannot forward connections to another node instead: ${refusal}.`,
      'Remove that cause, or accept the wait with "leaveBalancerBy: deregistering".',
    );
}

/** A Network Load Balancer is reported to open new connections to a target for about this long after it was deregistered. */
const SAFE_DELAY_SECONDS = 120;

/** A Network Load Balancer can send every client to another API server while a node is deregistered. */
export function* checkNetworkBalancing(facts: PlanFacts): Iterable<Finding> {
  const { controlPlane, networkBalancing, settings, replacesControlPlane } = facts;
  const failed = failedForwardingTests(facts);
  const leaving = controlPlane.filter(
    ({ name }) =>
      settings.leaveBalancerBy !== 'forwarding' || replacesControlPlane || failed.some(({ node }) => node === name),
  );
  if (controlPlane.length < 2 || leaving.length === 0) return;
  const aloneInZone = leaving.filter(
    (node) => !controlPlane.some((other) => other !== node && other.instance.zone === node.instance.zone),
  );
  for (const { targetGroup, isCrossZone, deregistrationSeconds } of networkBalancing) {
    if (!isCrossZone && aloneInZone.length > 0) {
      yield finding(
        'zone-without-target',
        targetGroup,
        `Cross-zone load balancing is off, and no other API server shares the zone of ${listNames(aloneInZone.map(({ name, instance }) => `${name} (${instance.zone})`))}. While such an API server is stopped, connections to that zone's address fail: for about a minute through DNS, and all the time for clients of a fixed address.`,
        'Set the attribute load_balancing.cross_zone.enabled to true on the target group.',
      );
    }
    if (settings.leaveBalancerBy !== 'health-checks' && deregistrationSeconds < SAFE_DELAY_SECONDS) {
      yield finding(
        'short-deregistration-delay',
        targetGroup,
        `The deregistration delay is ${deregistrationSeconds} s, after which replank stops the API server. The load balancer may send it new connections for about ${SAFE_DELAY_SECONDS} s.`,
        `Set the attribute deregistration_delay.timeout_seconds to at least ${SAFE_DELAY_SECONDS} on the target group.`,
      );
    }
  }
}
