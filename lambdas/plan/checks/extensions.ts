import { type Finding, finding } from '../../../core/api/findings.ts';
import { selects } from '../../../core/policy/selectors.ts';
import type { RequestFacts } from '../facts/cluster-facts.ts';

/** No admission webhook would keep evicted pods from being recreated, and every aggregated API is available. */
export function* checkExtensions(facts: RequestFacts): Iterable<Finding> {
  const { webhooks, unavailableApis, evicted, namespaces, nodes } = facts;
  for (const { name, service, nodes: backends, namespaceSelector, objectSelector, ...webhook } of webhooks) {
    if (webhook.matchesEverything) {
      yield finding(
        'webhook-matches-everything',
        name,
        `The webhook ${name} matches every resource and fails closed, so while it is down the cluster may be unable to restart it.`,
        'Narrow its rules, and leave kube-system and its own namespace out. replank waits for its pods between drains.',
      );
    }
    const [only, ...others] = new Set(backends);
    if (others.length === 0 && nodes.some((node) => node.name === only && node.needsUpgrade)) {
      yield finding(
        'webhook-on-one-node',
        name,
        `The webhook ${name} fails closed, and every ready pod behind ${service} is on ${only}.`,
        "Spread the webhook's pods over two nodes, with a PodDisruptionBudget. replank waits for them between drains.",
      );
    }
    const refused =
      backends?.length === 0 &&
      webhook.matchesNewPods &&
      evicted.find(
        ({ namespace, labels }) =>
          selects(namespaceSelector, namespaces.get(namespace) ?? {}) && selects(objectSelector, labels),
      );
    if (refused) {
      const message = `The webhook ${name} fails closed and ${service} has no ready pod, so an evicted pod such as ${refused.namespace}/${refused.name} would not be recreated.`;
      yield finding('webhook-down', name, message, 'Repair the webhook, or delete its configuration.');
    }
  }
  for (const { name, why } of unavailableApis) {
    const message = `The APIService ${name} is not available (${why}), which holds up discovery and the deletion of namespaces.`;
    yield finding('aggregated-api-unavailable', name, message, 'Repair its Service, or delete the APIService.');
  }
}
