import { poolsOf } from '../../core/api/pool.ts';
import type { Run } from '../../core/run/run.ts';
import { instanceFinder } from '../clients/ec2/instance-finder.ts';
import { instancesOf } from '../clients/ec2/instances.ts';
import type { Api } from '../clients/kubernetes/api.ts';
import { listNodes } from '../clients/kubernetes/nodes.ts';

/** The Nodes that replank manages, each with its pool. A Node may outlive an instance that was interrupted or scaled in. */
export async function managedNodes({ request, settings }: Run, api: Api) {
  const [all, instances] = await Promise.all([listNodes(api), instancesOf(request.cluster)]);
  const instanceOf = instanceFinder(instances);
  return all.flatMap((node) => {
    const instance = node.foreign ? undefined : instanceOf(node);
    const [pool] = node.isControlPlane ? [] : poolsOf(settings.pools, node.labels, instance?.group);
    return instance ? { ...node, instance, pool } : [];
  });
}
