/** For a cluster without a load balancer, whose nodes find the API's endpoint in /etc/hosts. */

import { partition } from 'es-toolkit';
import { mapConcurrently } from '../../../core/concurrency.ts';
import { hostOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { NotYet } from '../../../core/run/errors.ts';
import type { ControlPlaneNode } from '../../../core/run/records.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import { stepKey } from '../../clients/store/records.ts';
import type { DepartingNode, ReplacementContext } from './context.ts';

/** This many nodes fit in one invocation, even if every command is throttled and then polled for the longest time. */
const NODES_AT_A_TIME = 30;

/** The nodes whose /etc/hosts may point at the departing node, split by whether Run Command reaches them. */
export async function nodesWithHostsEntry(
  { cluster, nodes, instanceOf }: ReplacementContext,
  departing: DepartingNode,
) {
  const all = (cluster.joining.viaHostsFile ? nodes : []).flatMap((node) => {
    const instanceId = instanceOf(node)?.id;
    return instanceId && instanceId !== departing.instanceId && !node.foreign ? { name: node.name, instanceId } : [];
  });
  const online = await onlineAmong(all.map(({ instanceId }) => instanceId));
  const [reached, unreached] = partition(all, ({ instanceId }) => online.has(instanceId));
  return { reached, unreached };
}

/**
 * Points each /etc/hosts entry for the departing node at a remaining node. Throws NotYet until every node is updated.
 */
export async function updateHostsFiles(
  context: ReplacementContext,
  departing: DepartingNode,
  staying: ControlPlaneNode,
) {
  const { cluster, hosts, records, run } = context;
  const { reached } = await nodesWithHostsEntry(context, departing);
  if (reached.length === 0) return;
  const key = stepKey(run.position.leg, run.position.index);
  const { instanceIds = [] } = (await records.find('hosts-files', key)) ?? {};
  const due = reached.filter(({ instanceId }) => !instanceIds.includes(instanceId));
  const batch = due.slice(0, NODES_AT_A_TIME);
  const parameters = {
    NAME: hostOf(cluster.joining.endpoint),
    OLD_ADDRESS: departing.addresses[0] ?? '',
    ADDRESS: staying.addresses?.[0] ?? '',
  };
  await mapConcurrently(batch, (host) => hosts.run(host, 'repoint', parameters));
  const updated = [...instanceIds, ...batch.map(({ instanceId }) => instanceId)];
  await records.put('hosts-files', key, { instanceIds: updated });
  if (due.length > batch.length)
    throw new NotYet(`/etc/hosts has been updated on ${updated.length} of ${reached.length} nodes`, updated.length);
}
