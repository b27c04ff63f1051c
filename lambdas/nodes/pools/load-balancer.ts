/** Deregisters and registers a worker in its pool's `targetGroups`. */

import { NotYet } from '../../../core/run/errors.ts';
import type { NodeUpgrade } from '../../../core/run/pool-rollout.ts';
import {
  deregisterAll,
  findTargetsInUse,
  isSameTarget,
  register,
  type Target,
} from '../../clients/load-balancing/targets.ts';
import type { NodesContext } from '../context.ts';

/** Stores and returns every target at which the node has been seen. The node is registered again only at these. */
async function recordTargets({ records }: NodesContext, { instanceId }: NodeUpgrade, shown: Target[]) {
  const { targets: known } = await records.putOnce('targets', instanceId, { targets: shown });
  const targets = [...known, ...shown.filter((target) => !known.some((each) => isSameTarget(each, target)))];
  if (targets.length > known.length) await records.put('targets', instanceId, { targets });
  return targets;
}

/** Throws NotYet until no target group lists the node. Its targets are stored first, so that it can rejoin them. */
export async function leaveBalancers(context: NodesContext, upgrade: NodeUpgrade, groups: string[]) {
  if (groups.length === 0) return;
  const shown = await findTargetsInUse(groups, [upgrade.instanceId]);
  const known = await recordTargets(context, upgrade, shown);
  const possible = known.filter(({ group }) => groups.includes(group));
  await deregisterAll(shown, possible);
  if (shown[0]) throw new NotYet(`${shown[0].group} is still deregistering ${upgrade.name}`);
}

export async function rejoinBalancers(context: NodesContext, upgrade: NodeUpgrade, groups: string[]) {
  const { targets = [] } = (groups.length > 0 && (await context.records.find('targets', upgrade.instanceId))) || {};
  for (const target of targets) await register(target);
}
