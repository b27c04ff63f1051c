/** Giving a replacement up. These change the turn that they are given, and the caller stores it even if they throw. */

import { secondsSince } from '../../core/duration.ts';
import { NotYet } from '../../core/run/errors.ts';
import type { Turn } from '../../core/run/pool-rollout.ts';
import { secondsAt } from '../../core/run/run.ts';
import { STALE_SECONDS } from '../clients/ec2/groups.ts';
import { findLaunchedWith, type Instance } from '../clients/ec2/instances.ts';
import { nodeOfInstance } from '../clients/kubernetes/nodes.ts';
import { clientTokenOf } from './launching.ts';
import type { Scene } from './nodes-snapshot.ts';
import { claim, MOST_TRIES, UNLISTED_SECONDS } from './replacing.ts';
import { isCounted, isLeaving, terminate } from './terminating.ts';

/** The instance that a turn has, or was about to get when it was cut off. */
export async function instanceToDiscard(scene: Scene, turn: Turn) {
  const { replacement } = turn;
  if (!replacement) return undefined;
  const { instanceId: id = '', attached, givenUp } = replacement;
  // The group's capacity counts it, so whatever the group launches in its place has to come and be given back.
  if (
    turn.surge &&
    attached &&
    !givenUp &&
    isLeaving(scene.instances.get(id), scene.group) &&
    !isCounted(id, scene.group)
  ) {
    Object.assign(replacement, {
      instanceId: undefined,
      attached: undefined,
      vacantSince: scene.instances.get(id)?.launchedAt ?? turn.since,
    });
  }
  if (
    !replacement.instanceId &&
    replacement.vacantSince !== undefined &&
    !(turn.surge && claim(scene, turn, replacement))
  )
    return undefined;

  const instance = replacement.instanceId
    ? scene.instances.get(replacement.instanceId)
    : await findLaunchedWith(clientTokenOf(replacement));
  const waited = Math.min(secondsSince(turn.since), secondsAt(scene.run.position));
  const mayExist = !replacement.attached && replacement.tries < MOST_TRIES;
  if (!instance && mayExist && waited < UNLISTED_SECONDS) throw new NotYet('EC2 may have yet to list the replacement');
  if (!instance) return undefined;
  // Ending it behind the group's back would leave the group with the capacity that attaching it added.
  const isUnlisted = instance.state === 'running' && !scene.group?.members.has(instance.id);
  if (isUnlisted && !givenUp && waited < STALE_SECONDS)
    throw new NotYet(`the group may have yet to list ${instance.id}`);
  scene.instances.set(instance.id, instance);
  const joined = nodeOfInstance(scene.nodes, instance);
  // While the instance still has the address by which its Node is found.
  if (joined) replacement.node = { name: joined.name, uid: joined.uid };
  Object.assign(replacement, { instanceId: instance.id, address: instance.address ?? replacement.address });
  return instance;
}

/** Returns once it is gone. Its kubelet would register the Node again for as long as it runs. */
export async function giveUp(scene: Scene, { replacement, surge }: Turn, instance: Instance | undefined) {
  if (!instance || !replacement) return;
  if (replacement.givenUp) await terminate(scene, instance.id, surge);
  const isGone = replacement.givenUp && instance.state === 'terminated';
  replacement.givenUp = true;
  if (!isGone) throw new NotYet(`${instance.id} is terminating`);
}
