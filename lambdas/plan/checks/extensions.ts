import { type Finding, finding } from '../../../core/api/findings.ts';
import { selects } from '../../../core/policy/selectors.ts';
import type { Survey } from '../facts/cluster-facts.ts';

/** No webhook keeps the cluster from healing, and every aggregated API answers. */
export function* checkExtensions({ webhooks, unavailableApis, evicted, namespaces, nodes }: Survey): Iterable<Finding> {
  for (const { name, service, nodes: backends, namespaceSelector, objectSelector, ...webhook } of webhooks) {
    if (webhook.matchesEverything) {
      yield finding(
        'webhook-matches-everything',
        name,
        'It matches every resource and fails closed, so while it is down the cluster may be unable to bring it back.',
        'Narrow its rules, and leave kube-system and its own namespace out. replank waits for its pods between drains.',
      );
    }
    const [only, ...others] = new Set(backends);
    if (others.length === 0 && nodes.some((node) => node.name === only && node.rolls)) {
      const remedy = 'Spread it over two nodes, under a disruption budget. replank waits for its pods between drains.';
      yield finding(
        'webhook-on-one-node',
        name,
        `It fails closed, and every ready pod behind ${service} is on ${only}.`,
        remedy,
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
      const message = `It fails closed and ${service} has no ready pod, so an evicted pod such as ${refused.namespace}/${refused.name} would not come back.`;
      yield finding('webhook-down', name, message, 'Repair the webhook, or delete its configuration.');
    }
  }
  for (const { name, why } of unavailableApis) {
    const message = `It is not available (${why}), which holds up discovery and the deletion of namespaces.`;
    yield finding('aggregated-api-unavailable', name, message, 'Repair its Service, or delete the APIService.');
  }
}
