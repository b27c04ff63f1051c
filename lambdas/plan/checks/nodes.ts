import { finding } from '../../../core/api/findings.ts';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { churnAmong } from '../../../core/policy/unavailable-workers.ts';
import type { Survey } from '../facts/cluster-facts.ts';

/** The few workers that are down in any large cluster, as far as the run needs nothing of them. */
function churnIn({ nodes, unbound, to, settings }: Survey) {
  const pools = Object.values(settings.pools);
  // A Node with no running instance shows no group, so it could be of any pool.
  const areAllReplaced = pools.length > 0 && pools.every(({ strategy }) => strategy === 'replace');
  const needed = new Set([
    ...nodes.filter(({ rolls, replaced }) => rolls && !replaced),
    ...(areAllReplaced ? [] : unbound),
  ]);
  return churnAmong([...nodes, ...unbound], to).flatMap((node) => (needed.has(node) ? [] : node.name));
}

/** Every Node is Ready, is an instance of this cluster, and can be reached. */
export function checkNodes(survey: Survey) {
  const { cluster, online } = survey;
  const churn = churnIn(survey);
  const isJudged = ({ name }: { name: string }) => !churn.includes(name);
  const [nodes, unbound] = [survey.nodes.filter(isJudged), survey.unbound.filter(isJudged)];
  const readyFirst = nodes.toSorted((a, b) => Number(b.ready) - Number(a.ready));
  const firstOn = new Map(readyFirst.toReversed().map((node) => [node.instance.id, node]));
  return [
    ...churn.map((name) =>
      finding(
        'worker-down',
        name,
        'The Node is not Ready. So few workers that are down stop no run, and an outdated one is replaced in its turn if its instance runs.',
        'Look at it first if you want to know why it failed.',
      ),
    ),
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
        finding(
          'node-shares-instance',
          name,
          `Another Node, ${firstOn.get(instance.id)?.name}, is bound to ${instance.id} too.`,
          'Delete the stale Node.',
        ),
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
