import { isIPv6 } from 'node:net';
import { type Finding, finding } from '../../../core/api/findings.ts';
import { type ControlPlaneFacts, targetsFor } from '../facts/control-plane-facts.ts';

/** The snapshot's URL is IPv4 only. A new control-plane node joins, and is registered as a target, by its IPv4 address. */
export function* checkIpv4(facts: ControlPlaneFacts): Iterable<Finding> {
  for (const node of facts.controlPlane) {
    const { name, instance, nodeConfig, replaced } = node;
    if (!instance.address) {
      yield finding(
        'ipv4-required',
        name,
        `The instance ${instance.id} has no private IPv4 address, which replank needs to upload etcd's snapshot to S3.`,
        'Run the control plane in dual-stack subnets.',
      );
    }
    const ipv6 = [nodeConfig.advertiseAddress, ...targetsFor(facts, node).map(({ id }) => id)].find(isIPv6);
    if (replaced && ipv6) {
      yield finding(
        'ipv4-required',
        name,
        `The API server is reached at ${ipv6}, and replank would give a new control-plane node an IPv4 address in its place.`,
        'Set "controlPlane.strategy" to in-place.',
      );
    }
  }
}
