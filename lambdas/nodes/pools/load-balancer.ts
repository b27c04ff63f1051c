/** A worker's place in the target groups that its pool names. */

import { NotYet } from '../../../core/run/errors.ts';
import type { Turn } from '../../../core/run/pool-rollout.ts';
import {
  deregisterAll,
  isSameTarget,
  register,
  type Target,
  targetsShown,
} from '../../clients/load-balancing/targets.ts';
import type { Scene } from '../nodes-snapshot.ts';

/** Returns every place in which the node has been seen. It is never registered in any other. */
async function remember({ records }: Scene, { instanceId }: Turn, shown: Target[]) {
  const { targets: known } = await records.putOnce('targets', instanceId, { targets: shown });
  const targets = [...known, ...shown.filter((target) => !known.some((each) => isSameTarget(each, target)))];
  if (targets.length > known.length) await records.put('targets', instanceId, { targets });
  return targets;
}

/** Returns once every group has let go. Where the node was is stored first, for its return. */
export async function leaveBalancers(scene: Scene, turn: Turn, groups: string[]) {
  if (groups.length === 0) return;
  const shown = await targetsShown(groups, [turn.instanceId]);
  const known = await remember(scene, turn, shown);
  await deregisterAll(
    shown,
    known.filter(({ group }) => groups.includes(group)),
  );
  if (shown[0]) throw new NotYet(`${shown[0].group} has yet to let go of ${turn.name}`);
}

export async function rejoinBalancers(scene: Scene, turn: Turn, groups: string[]) {
  const { targets = [] } = (groups.length > 0 && (await scene.records.find('targets', turn.instanceId))) || {};
  for (const target of targets) await register(target);
}
