import type { Node } from '../kubernetes/nodes.ts';
import type { Instance } from './instances.ts';

/** Returns a function that finds a Node's EC2 instance by the Node's provider id, or else by an IP address. */
export function instanceFinder(instances: Instance[]) {
  const byKey = new Map(instances.flatMap((each) => [each.id, ...each.addresses].map((key) => [key, each] as const)));
  return ({ instanceId, addresses }: Node) =>
    (instanceId ? [instanceId, ...addresses] : addresses).map((key) => byKey.get(key)).find(Boolean);
}
