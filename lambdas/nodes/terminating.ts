import { SetInstanceProtectionCommand, TerminateInstanceInAutoScalingGroupCommand } from '@aws-sdk/client-auto-scaling';
import { TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { NotYet } from '../../core/run/errors.ts';
import { autoScaling, type Group, isTerminating, rethrowAsNotYet } from '../clients/ec2/groups.ts';
import { ec2, type Instance, isShuttingDownOrTerminated } from '../clients/ec2/instances.ts';
import type { NodesContext } from './context.ts';

export const isTerminatingOrGone = (instance: Instance | undefined, group?: Group) =>
  !instance || isShuttingDownOrTerminated(instance) || isTerminating(instance.id, group);

/** A lifecycle hook may hold an instance for an hour, and a lifecycle policy may retain it until an operator acts. */
export const isHeldByLifecycle = ({ id }: Instance, group?: Group) =>
  /^Terminating:(Wait|Retained)$/.test(group?.lifecycleStates.get(id) ?? '');

/** The group lists the instance, but does not count it towards the desired capacity. */
export const isStandbyOrDetached = (id: string, group: Group) =>
  /Standby|Detach/.test(group.lifecycleStates.get(id) ?? '');

/** A group whose health checks are suspended still counts an instance that has died. */
export const isCountedByGroup = (id: string, group?: Group) =>
  group?.lifecycleStates.get(id)?.startsWith('Terminat') === false;

/**
 * `shrink` returns the capacity that attaching a replacement added. Without it, the group launches another instance.
 */
export async function terminate(
  { instances, group }: Pick<NodesContext, 'instances' | 'group'>,
  InstanceId: string,
  shrink: boolean,
) {
  if (group && isCountedByGroup(InstanceId, group)) {
    // An autoscaler may have taken the group to its minimum meanwhile.
    const ShouldDecrementDesiredCapacity =
      shrink && group.desired > group.min && !isStandbyOrDetached(InstanceId, group);
    await autoScaling
      .send(new TerminateInstanceInAutoScalingGroupCommand({ InstanceId, ShouldDecrementDesiredCapacity }))
      .catch(rethrowAsNotYet);
  } else if (!isTerminatingOrGone(instances.get(InstanceId), group)) {
    // The group may have terminated the instance and stopped listing it before EC2 shows the termination.
    if (!instances.get(InstanceId)?.isLaunchedByReplank)
      throw new NotYet(
        `${InstanceId} has left its group, and EC2 does not show it ending. If it was detached, terminate it`,
      );
    await ec2.send(new TerminateInstancesCommand({ InstanceIds: [InstanceId] }));
  }
}

/** Sets or removes scale-in protection. A group that protects every new instance is not changed. */
export async function protect(group: Group, instanceId: string, ProtectedFromScaleIn: boolean) {
  if (group.protectsNewInstances || group.lifecycleStates.get(instanceId) !== 'InService') return;
  await autoScaling
    .send(
      new SetInstanceProtectionCommand({
        AutoScalingGroupName: group.name,
        InstanceIds: [instanceId],
        ProtectedFromScaleIn,
      }),
    )
    .catch(rethrowAsNotYet);
}
