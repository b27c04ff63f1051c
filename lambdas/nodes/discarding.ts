/** Discards a replacement. These functions change the node upgrade, and the caller saves it even if they throw. */

import { secondsSince } from '../../core/duration.ts';
import { NotYet } from '../../core/run/errors.ts';
import type { NodeUpgrade } from '../../core/run/pool-rollout.ts';
import { secondsAt } from '../../core/run/run.ts';
import { STALE_SECONDS } from '../clients/ec2/groups.ts';
import { findLaunchedWith, type Instance } from '../clients/ec2/instances.ts';
import { nodeOfInstance } from '../clients/kubernetes/nodes.ts';
import type { NodesContext } from './context.ts';
import { clientTokenOf } from './launching.ts';
import { claimLaunchedInstance, MAX_TRIES, UNLISTED_SECONDS } from './replacing.ts';
import { isCountedByGroup, isTerminatingOrGone, terminate } from './terminating.ts';

/** Finds the replacement's instance, including one whose launch was interrupted before its id was saved. */
export async function instanceToDiscard(context: NodesContext, upgrade: NodeUpgrade) {
  const { replacement } = upgrade;
  if (!replacement) return undefined;
  const { instanceId: id = '', attached, givenUp } = replacement;
  const { group } = context;
  const known = context.instances.get(id);
  // The replacement died, but the desired capacity still counts it. The group will launch another instance, which has
  // to be terminated in its place to lower the capacity.
  if (upgrade.surge && attached && !givenUp && isTerminatingOrGone(known, group) && !isCountedByGroup(id, group)) {
    const vacantSince = known?.launchedAt ?? upgrade.since;
    Object.assign(replacement, { instanceId: undefined, attached: undefined, vacantSince });
  }
  if (
    !replacement.instanceId &&
    replacement.vacantSince !== undefined &&
    !(upgrade.surge && claimLaunchedInstance(context, upgrade, replacement))
  )
    return undefined;

  const instance = replacement.instanceId
    ? context.instances.get(replacement.instanceId)
    : await findLaunchedWith(clientTokenOf(replacement));
  const waited = Math.min(secondsSince(upgrade.since), secondsAt(context.run.position));
  const mayExist = !replacement.attached && replacement.tries < MAX_TRIES;
  if (!instance && mayExist && waited < UNLISTED_SECONDS) throw new NotYet('EC2 may have yet to list the replacement');
  if (!instance) return undefined;
  // Terminating an attached instance through EC2 would leave the group with the capacity that attaching added.
  const isUnlisted = instance.state === 'running' && !group?.lifecycleStates.has(instance.id);
  if (isUnlisted && !givenUp && waited < STALE_SECONDS)
    throw new NotYet(`the group may have yet to list ${instance.id}`);
  context.instances.set(instance.id, instance);
  const joined = nodeOfInstance(context.nodes, instance);
  // Record the Node now, while the instance still has the address by which the Node is found.
  if (joined) replacement.node = { name: joined.name, uid: joined.uid };
  Object.assign(replacement, { instanceId: instance.id, address: instance.address ?? replacement.address });
  return instance;
}

/** Throws NotYet until the instance is terminated, because a running kubelet would register its Node again. */
export async function terminateReplacement(
  context: NodesContext,
  { replacement, surge }: NodeUpgrade,
  instance: Instance | undefined,
) {
  if (!instance || !replacement) return;
  if (replacement.givenUp) await terminate(context, instance.id, surge);
  const isGone = replacement.givenUp && instance.state === 'terminated';
  replacement.givenUp = true;
  if (!isGone) throw new NotYet(`${instance.id} is terminating`);
}
