import { CLUSTER_TAG } from '../../../instances/tags.ts';
import { finding } from '../../../model/findings.ts';
import type { Survey } from '../survey.ts';

/** Every Node is Ready, is an instance of this cluster, and can be reached. */
export function checkNodes({ cluster, nodes, unbound, online }: Survey) {
  const firstOn = new Map(nodes.toReversed().map((node) => [node.instance.id, node]));
  return [
    ...unbound.map(({ name }) =>
      finding(
        'node-without-instance',
        name,
        `No running instance tagged ${CLUSTER_TAG}=${cluster} has this Node's provider id or address.`,
        'Tag its instance, or delete the Node if the instance is gone.',
      ),
    ),
    ...nodes
      .filter((node) => firstOn.get(node.instance.id) !== node)
      .map(({ name, instance }) =>
        finding('node-shares-instance', name, `Another Node is bound to ${instance.id} too.`, 'Delete the stale Node.'),
      ),
    ...nodes
      .filter(({ ready }) => !ready)
      .map(({ name }) => finding('node-not-ready', name, 'The Node is not Ready.', 'Repair it or remove it first.')),
    ...nodes
      .filter(({ instance }) => !online.has(instance.id))
      .map(({ name, instance }) =>
        finding(
          'agent-offline',
          name,
          `The SSM agent on ${instance.id} is not connected.`,
          "Start the agent, and check that the instance's role has AmazonSSMManagedInstanceCore.",
        ),
      ),
  ];
}
