import type { Node } from '../kubernetes/nodes.ts';
import type { Instance } from './instances.ts';

/** Looks up a Node's instance: by its provider id, or else by an address. */
export function binderFor(instances: Instance[]) {
  const byKey = new Map(instances.flatMap((each) => [each.id, ...each.addresses].map((key) => [key, each] as const)));
  return ({ instanceId = '', addresses }: Node) =>
    [instanceId, ...addresses].map((key) => byKey.get(key)).find(Boolean);
}
