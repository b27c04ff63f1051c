/** Checks that Run Command can reach the nodes: their instances are tagged, and their SSM agents are connected. */

import { listNames } from '../../core/api/findings.ts';
import { CLUSTER_TAG } from '../../core/api/tags.ts';
import { counted } from '../../core/counted.ts';
import { onlyIf } from '../../core/lists.ts';
import type { Run } from '../../core/run/run.ts';
import { findClusterGroups, isTaggedFor } from '../clients/ec2/groups.ts';
import { instanceFinder } from '../clients/ec2/instance-finder.ts';
import type { Instance } from '../clients/ec2/instances.ts';
import type { Node } from '../clients/kubernetes/nodes.ts';
import { onlineAmong } from '../clients/run-command/ssm.ts';
import { failed, ok, skipped } from './verdict.ts';

/** `nodes` is empty if the Kubernetes API could not be reached. */
export async function checkTags({ request: { cluster }, settings }: Run, instances: Instance[], nodes: Node[]) {
  const tag = `${CLUSTER_TAG}=${cluster}`;
  const instanceOf = instanceFinder(instances);
  const untagged = nodes
    .filter((node) => !node.foreign && !instanceOf(node))
    .map(({ name, instanceId }) => (instanceId ? `${name} (${instanceId})` : name));
  const groups = await findClusterGroups(instances, settings);
  const problems = [
    ...onlyIf(instances.length === 0, `No running instance is tagged ${tag}.`),
    ...onlyIf(untagged.length > 0, `No running instance tagged ${tag} was found for ${listNames(untagged)}.`),
    ...groups
      .filter((group) => !isTaggedFor(group, cluster))
      .map(({ name }) => `The Auto Scaling group ${name} does not propagate the tag ${tag}.`),
  ];
  return problems.length > 0
    ? failed(
        problems.join(' '),
        `Tag every instance ${tag}, and every Auto Scaling group too, propagated at launch. Delete a Node whose instance is gone.`,
      )
    : ok(`The tag ${tag} is on ${counted(instances.length, 'running instance')}.`);
}

export async function checkAgents(instances: Instance[], nodes: Node[]) {
  if (instances.length === 0) return skipped('no running instance is tagged');
  const online = await onlineAmong(instances.map(({ id }) => id));
  const instanceOf = instanceFinder(instances);
  const names = new Map(nodes.map((node) => [instanceOf(node)?.id, node.name]));
  const offline = instances
    .filter(({ id }) => !online.has(id))
    .map(({ id }) => (names.has(id) ? `${names.get(id)} (${id})` : id));
  return offline.length > 0
    ? failed(
        `The SSM agent is not connected on ${listNames(offline)}.`,
        "Start amazon-ssm-agent, give the instance's role AmazonSSMManagedInstanceCore, and let it reach the ssm and ssmmessages endpoints.",
      )
    : ok('The SSM agent is connected on every instance.');
}
