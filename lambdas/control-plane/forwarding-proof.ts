/** Proves, from another node, that a node passes the connections for its API server on. */

import type { ParametersOf } from '../../ssm/operations.ts';
import type { Host } from '../clients/run-command/host.ts';
import type { Hosts } from '../clients/run-command/hosts.ts';

/** Returns why a connection from `prober` does not reach one of `peers`, or undefined if it does. */
export async function whyNotForwarded(
  hosts: Hosts,
  prober: Host,
  probe: ParametersOf<'probe-forwarding'>,
  peers: string[],
) {
  const { answeredBy } = await hosts.run(prober, 'probe-forwarding', probe);
  if (peers.includes(answeredBy)) return undefined;
  return answeredBy
    ? `${answeredBy} still answered ${prober.name}, as it does where the data plane bypasses netfilter`
    : `a connection from ${prober.name} got no answer, as happens where a firewall drops forwarded packets`;
}
