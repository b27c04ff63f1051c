import { type Finding, finding, some } from '../../../core/api/findings.ts';
import type { Inspection } from '../facts/control-plane-facts.ts';
import { targetsFor } from '../facts/control-plane-facts.ts';

/** Each API server is a healthy target, so that any one of them can leave. */
export function* checkBalancer(inspection: Inspection): Iterable<Finding> {
  const { controlPlane, apiTargetGroups, cluster } = inspection;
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
      const state = targetsFor(inspection, node).find((target) => target.group === group)?.state ?? 'not registered';
      if (state === 'healthy') continue;
      yield finding('target-unhealthy', node.name, `It is ${state} in ${group}.`, 'Make it a healthy target first.');
    }
  }
}

/** Health checks take a while to notice a stop, and only an API server that lingers meanwhile fails no request. */
export function* checkShutdownDelay({ controlPlane, settings, cluster, isSelfHosted }: Inspection): Iterable<Finding> {
  if (controlPlane.length < 2 || isSelfHosted || settings.leaveBalancerBy !== 'health-checks') return;
  const hasty = controlPlane.filter(
    ({ live }) => !/[1-9]/.test(live['kube-apiserver'].flags.get('shutdown-delay-duration') ?? ''),
  );
  if (hasty.length === 0) return;
  yield finding(
    'no-shutdown-delay',
    cluster,
    `The API server stops at once on ${some(hasty.map(({ name }) => name))}, and gets new connections until its health checks have failed.`,
    'Give it a --shutdown-delay-duration that outlasts them, of 25s at most, or set "leaveBalancerBy: deregistering".',
  );
}

/** A Network Load Balancer is reported to open new connections to a target for about this long after it was deregistered. */
const SAFE_DELAY_SECONDS = 120;

/** A Network Load Balancer sends each client to another API server while one is out. */
export function* checkNetworkBalancing({ controlPlane, networkBalancing, settings }: Inspection): Iterable<Finding> {
  if (controlPlane.length < 2) return;
  const alone = controlPlane.filter(
    (node) => !controlPlane.some((other) => other !== node && other.instance.zone === node.instance.zone),
  );
  for (const { targetGroup, isCrossZone, deregistrationSeconds } of networkBalancing) {
    if (!isCrossZone && alone.length > 0) {
      yield finding(
        'zone-without-target',
        targetGroup,
        `Cross-zone load balancing is off, and no other API server shares the zone of ${some(alone.map(({ name, instance }) => `${name} (${instance.zone})`))}. While one is out, connections to that zone's address fail: for about a minute through DNS, and all the time for clients of a fixed address.`,
        'Set the attribute load_balancing.cross_zone.enabled to true on the target group.',
      );
    }
    if (settings.leaveBalancerBy === 'deregistering' && deregistrationSeconds < SAFE_DELAY_SECONDS) {
      yield finding(
        'short-deregistration-delay',
        targetGroup,
        `The deregistration delay is ${deregistrationSeconds} s, after which replank stops the API server. The load balancer may send it new connections for about ${SAFE_DELAY_SECONDS} s.`,
        `Set the attribute deregistration_delay.timeout_seconds to at least ${SAFE_DELAY_SECONDS} on the target group.`,
      );
    }
  }
}
