/** Obtains a replacement. These functions change the node upgrade, and the caller saves it even if they throw. */
import { EC2ServiceException } from '@aws-sdk/client-ec2';
import { secondsSince } from '../../core/duration.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { NodeUpgrade, Replacement } from '../../core/run/pool-rollout.ts';
import type { Run } from '../../core/run/run.ts';
import type { Instance } from '../clients/ec2/instances.ts';
import { findNode, nodeOfInstance, setScaleDownProtection } from '../clients/kubernetes/nodes.ts';
import type { NodesContext } from './context.ts';
import { attach, launchLike } from './launching.ts';
import { isStandbyOrDetached, isTerminatingOrGone, protect, terminate } from './terminating.ts';

export const MAX_TRIES = 3;
/** The allowed difference between Auto Scaling's clock and Lambda's. */
const SKEW_MS = 5000;
/** How long a new instance may be missing from what EC2 lists. */
export const UNLISTED_SECONDS = 180;

export const newReplacement = ({ id, position }: Run, replacedId: string, vacantSince?: string): Replacement => ({
  token: `replank-${id}-${position.leg}-${replacedId || position.index}`,
  tries: 0,
  vacantSince,
});

function tryAgain(upgrade: NodeUpgrade, { token, tries }: Replacement, why: string, vacantSince?: string): never {
  upgrade.replacement = { token, tries: tries + 1, vacantSince };
  if (tries + 1 >= MAX_TRIES)
    throw new StepFailed(`${MAX_TRIES} tries have given ${upgrade.name} no replacement. The last: ${why}`);
  throw new NotYet(`${why} The launch will be retried`);
}

/**
 * Takes as the replacement an instance that the group launched to reach its desired capacity. Returns false if there is
 * none and the group is at capacity, and throws NotYet if one is still to come.
 */
export function claimLaunchedInstance(context: NodesContext, upgrade: NodeUpgrade, replacement: Replacement) {
  const { instances, claimed, nodes, instanceOf } = context;
  const group = context.requireGroup();
  const live = [...group.lifecycleStates.keys()]
    .flatMap((id) => instances.get(id ?? '') ?? [])
    .filter(
      (each) =>
        !isTerminatingOrGone(each, group) &&
        !isStandbyOrDetached(each.id, group) &&
        (upgrade.surge || each.id !== upgrade.instanceId),
    );
  const { vacantSince } = replacement;
  const isNew = (each: Instance) =>
    vacantSince
      ? !each.isLaunchedByReplank && Date.parse(each.launchedAt) >= Date.parse(vacantSince) - SKEW_MS
      : !nodes.some((node) => node.ready && instanceOf(node) === each);
  const unclaimed = live.find((each) => !claimed.has(each.id) && isNew(each));
  if (unclaimed) {
    claimed.add(unclaimed.id);
    Object.assign(replacement, { instanceId: unclaimed.id, attached: true });
    return true;
  }
  if (live.length >= group.desired) return false;
  throw new NotYet(
    `${group.name} has yet to launch an instance${group.suspended.includes('Launch') ? ', and its Launch process is suspended' : ''}`,
  );
}

async function launch(context: NodesContext, upgrade: NodeUpgrade, replacement: Replacement) {
  const group = context.requireGroup();
  const oldInstance = context.instances.get(upgrade.instanceId);
  if (!oldInstance)
    throw new StepFailed(
      `${group.name} is at its desired capacity, so it will launch no instance. Raise its desired capacity by one.`,
    );
  const template = await context.template();
  replacement.instanceId = await launchLike(oldInstance, group, template, replacement, context.run.id).catch(
    (error: unknown) => {
      // After any other error an instance may have been launched, so the retry must use the same client token.
      const isRefusal =
        error instanceof EC2ServiceException &&
        /Insufficient|Unsupported|Invalid|Unauthorized|(?<!Request)LimitExceeded|SpotMaxPrice|MaxSpot/.test(error.name);
      if (!isRefusal) throw error;
      return tryAgain(upgrade, replacement, `EC2 says ${error.name}: ${error.message}`);
    },
  );
}

/** Whether the replacement is running and has still to be attached to its Auto Scaling group. */
export const awaitsAttaching = ({ instances, group }: NodesContext, { replacement, state }: NodeUpgrade) => {
  const instance = instances.get(replacement?.instanceId ?? '');
  return (
    state === 'launching' &&
    instance?.state === 'running' &&
    !instance.group &&
    !group?.lifecycleStates.has(instance.id)
  );
};

/** Returns the replacement once it runs and is in its group, and throws NotYet until then. */
export async function obtainReplacement(context: NodesContext, upgrade: NodeUpgrade) {
  const group = context.requireGroup();
  const { replacement } = upgrade;
  if (!replacement) throw new Error(`${upgrade.name} has no replacement on record.`);
  if (
    !replacement.instanceId &&
    !(replacement.vacantSince !== undefined && claimLaunchedInstance(context, upgrade, replacement))
  )
    await launch(context, upgrade, replacement);

  const id = replacement.instanceId ?? '';
  const instance = context.instances.get(id);
  // EC2 may omit a new instance even after listing it once, and forgets an instance an hour after its termination.
  const isForgotten = replacement.attached && secondsSince(upgrade.since) > UNLISTED_SECONDS;
  if (instance ? isTerminatingOrGone(instance, group) : isForgotten) {
    // If the instance was attached, the group launches another by itself once this one is terminated.
    await terminate(context, id, false);
    tryAgain(
      upgrade,
      replacement,
      `${id} was terminated: ${instance?.stateReason ?? 'EC2 gives no reason'}.`,
      replacement.attached ? (instance?.launchedAt ?? upgrade.since) : undefined,
    );
  }
  if (instance?.state !== 'running') throw new NotYet(`${id} is ${instance?.state ?? 'pending'}`);
  Object.assign(replacement, { attached: true, address: instance.address });
  if (awaitsAttaching(context, upgrade)) await attach(group, id);
  if (!instance.hasClusterTag) throw new NotYet(`${id} has yet to get its group's tags`);
  const joined = nodeOfInstance(context.nodes, instance);
  if (joined) replacement.node = { name: joined.name, uid: joined.uid };
  if (
    !joined &&
    replacement.vacantSince !== undefined &&
    instance.imageId !== (await context.template()).data.ImageId
  ) {
    await terminate(context, id, false);
    throw new NotYet(`${id} was launched before its group had the new AMI, so it is being replaced`);
  }
  const lifecycle = group.lifecycleStates.get(id) ?? 'being attached';
  if (lifecycle === 'InService' && !replacement.shielded) {
    await protect(group, id, true);
    replacement.shielded = true;
  }
  return { instance, joined, lifecycle };
}

export async function removeScaleInProtection(context: NodesContext, { replacement }: NodeUpgrade) {
  // Read the Node again, because it may have been annotated during this poll.
  const node = replacement?.node && (await findNode(context.api, replacement.node));
  if (node) await setScaleDownProtection(context.api, node, false);
  // Scale-in protection that was set after replank removed its own belongs to somebody else.
  if (context.group && replacement?.instanceId && replacement.shielded !== false)
    await protect(context.group, replacement.instanceId, false);
  if (replacement) replacement.shielded = false;
}
