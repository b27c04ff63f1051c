/** Getting a replacement. These change the turn that they are given, and the caller stores it even if they throw. */
import { EC2ServiceException } from '@aws-sdk/client-ec2';
import { secondsSince } from '../../core/duration.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { Replacement, Turn } from '../../core/run/pool-rollout.ts';
import type { Run } from '../../core/run/run.ts';
import type { Instance } from '../clients/ec2/instances.ts';
import { findNode, nodeOfInstance, setShield } from '../clients/kubernetes/nodes.ts';
import { attach, launchLike } from './launching.ts';
import type { Scene } from './nodes-snapshot.ts';
import { isAside, isLeaving, protect, terminate } from './terminating.ts';

export const MOST_TRIES = 3;
/** Between Auto Scaling's clock and Lambda's. */
const SKEW_MS = 5000;
/** How long a new instance may be missing from what EC2 lists. */
export const UNLISTED_SECONDS = 180;

export const newReplacement = ({ id, position }: Run, replacedId: string, vacantSince?: string): Replacement => ({
  token: `replank-${id}-${position.leg}-${replacedId || position.index}`,
  tries: 0,
  vacantSince,
});

function tryAgain(turn: Turn, { token, tries }: Replacement, why: string, vacantSince?: string): never {
  turn.replacement = { token, tries: tries + 1, vacantSince };
  if (tries + 1 >= MOST_TRIES)
    throw new StepFailed(`${MOST_TRIES} tries have given ${turn.name} no replacement. The last: ${why}`);
  throw new NotYet(`${why} It will be tried again`);
}

/** Takes an instance that the group has launched into a vacancy. Returns false if none has come and none will. */
export function claim(scene: Scene, turn: Turn, replacement: Replacement) {
  const { instances, claimed, nodes, instanceOf } = scene;
  const group = scene.requireGroup();
  const live = [...group.members.keys()]
    .flatMap((id) => instances.get(id ?? '') ?? [])
    .filter(
      (each) => !isLeaving(each, group) && !isAside(each.id, group) && (turn.surge || each.id !== turn.instanceId),
    );
  const { vacantSince } = replacement;
  const isNew = (each: Instance) =>
    vacantSince
      ? !each.isOurs && Date.parse(each.launchedAt) >= Date.parse(vacantSince) - SKEW_MS
      : !nodes.some((node) => node.ready && instanceOf(node) === each);
  const spare = live.find((each) => !claimed.has(each.id) && isNew(each));
  if (spare) {
    claimed.add(spare.id);
    Object.assign(replacement, { instanceId: spare.id, attached: true });
    return true;
  }
  if (live.length >= group.desired) return false;
  throw new NotYet(
    `${group.name} has yet to launch an instance${group.suspended.includes('Launch') ? ', and its Launch process is suspended' : ''}`,
  );
}

async function launch(scene: Scene, turn: Turn, replacement: Replacement) {
  const group = scene.requireGroup();
  const like = scene.instances.get(turn.instanceId);
  if (!like) throw new StepFailed(`${group.name} has no vacancy any more. Raise its desired capacity by one.`);
  const template = await scene.template();
  replacement.instanceId = await launchLike(like, group, template, replacement, scene.run.id).catch(
    (error: unknown) => {
      // Any other error leaves it open whether an instance was launched, so the same token has to be used again.
      const isRefusal =
        error instanceof EC2ServiceException &&
        /Insufficient|Unsupported|Invalid|Unauthorized|(?<!Request)LimitExceeded|SpotMaxPrice|MaxSpot/.test(error.name);
      if (!isRefusal) throw error;
      return tryAgain(turn, replacement, `EC2 says ${error.name}: ${error.message}`);
    },
  );
}

/** Whether a turn is about to give its group an instance. */
export const awaitsAttaching = ({ instances, group }: Scene, { replacement, state }: Turn) => {
  const instance = instances.get(replacement?.instanceId ?? '');
  return state === 'launching' && instance?.state === 'running' && !instance.group && !group?.members.has(instance.id);
};

/** Returns the replacement once it runs and is in its group, and throws NotYet until then. */
export async function obtain(scene: Scene, turn: Turn) {
  const group = scene.requireGroup();
  const { replacement } = turn;
  if (!replacement) throw new Error(`${turn.name} has no replacement on record.`);
  if (!replacement.instanceId && !(replacement.vacantSince !== undefined && claim(scene, turn, replacement)))
    await launch(scene, turn, replacement);

  const id = replacement.instanceId ?? '';
  const instance = scene.instances.get(id);
  // EC2 may not know an instance yet, even after it has shown it once, and forgets one an hour after its end.
  const isForgotten = replacement.attached && secondsSince(turn.since) > UNLISTED_SECONDS;
  if (instance ? isLeaving(instance, group) : isForgotten) {
    // The group counts one that it had, and will launch another by itself once it has let go of this one.
    await terminate(scene, id, false);
    tryAgain(
      turn,
      replacement,
      `${id} was terminated: ${instance?.stateReason ?? 'EC2 gives no reason'}.`,
      replacement.attached ? (instance?.launchedAt ?? turn.since) : undefined,
    );
  }
  if (instance?.state !== 'running') throw new NotYet(`${id} is ${instance?.state ?? 'pending'}`);
  Object.assign(replacement, { attached: true, address: instance.address });
  if (awaitsAttaching(scene, turn)) await attach(group, id);
  if (!instance.isTagged) throw new NotYet(`${id} has yet to get its group's tags`);
  const joined = nodeOfInstance(scene.nodes, instance);
  if (joined) replacement.node = { name: joined.name, uid: joined.uid };
  if (!joined && replacement.vacantSince !== undefined && instance.imageId !== (await scene.template()).data.ImageId) {
    await terminate(scene, id, false);
    throw new NotYet(`${id} was launched before its group had the new AMI, and makes way for another`);
  }
  const lifecycle = group.members.get(id) ?? 'being attached';
  if (lifecycle === 'InService' && !replacement.shielded) {
    await protect(group, id, true);
    replacement.shielded = true;
  }
  return { instance, joined, lifecycle };
}

export async function unshield(scene: Scene, { replacement }: Turn) {
  // Afresh, since it may have been shielded during this very look.
  const node = replacement?.node && (await findNode(scene.api, replacement.node));
  if (node) await setShield(scene.api, node, false);
  // Protection that has come since replank removed its own is somebody else's.
  if (scene.group && replacement?.instanceId && replacement.shielded !== false)
    await protect(scene.group, replacement.instanceId, false);
  if (replacement) replacement.shielded = false;
}
