/** Auto Scaling has no dry run, so each write here changes no setting, or names a nonexistent instance or process. */
import {
  AttachInstancesCommand,
  DescribeInstanceRefreshesCommand,
  DescribeLifecycleHooksCommand,
  ResumeProcessesCommand,
  SetInstanceProtectionCommand,
  SuspendProcessesCommand,
  UpdateAutoScalingGroupCommand,
} from '@aws-sdk/client-auto-scaling';
import { autoScaling, findGroup } from '../../clients/ec2/groups.ts';
import { attempt, attemptEach, NO_SUCH_NAME, NONEXISTENT_INSTANCE, type PermissionCheck } from './attempt.ts';

const onGroups =
  (action: string, call: (group: { AutoScalingGroupName: string }) => Promise<unknown>): PermissionCheck =>
  ({ groups }) =>
    attemptEach(groups, (name) =>
      attempt(
        `autoscaling:${action}`,
        `the Auto Scaling group ${name}`,
        call({ AutoScalingGroupName: name }),
        'ValidationError',
        'ScalingActivityInProgressFault',
      ),
    );

/** This list must not be empty, since an empty list means every process. */
const ScalingProcesses = [NO_SUCH_NAME];
const InstanceIds = [NONEXISTENT_INSTANCE];

const tryAttaching = onGroups('AttachInstances', (group) =>
  autoScaling.send(new AttachInstancesCommand({ ...group, InstanceIds })),
);
const tryProtecting = onGroups('SetInstanceProtection', (group) =>
  autoScaling.send(new SetInstanceProtectionCommand({ ...group, InstanceIds, ProtectedFromScaleIn: true })),
);

export const AUTO_SCALING_CHECKS = {
  readGroups: () => attempt('autoscaling:DescribeAutoScalingGroups', '*', findGroup(NO_SUCH_NAME)),
  readRefreshes: onGroups('DescribeInstanceRefreshes', (group) =>
    autoScaling.send(new DescribeInstanceRefreshesCommand(group)),
  ),
  readLifecycleHooks: onGroups('DescribeLifecycleHooks', (group) =>
    autoScaling.send(new DescribeLifecycleHooksCommand(group)),
  ),
  suspendProcesses: onGroups('SuspendProcesses', (group) =>
    autoScaling.send(new SuspendProcessesCommand({ ...group, ScalingProcesses })),
  ),
  resumeProcesses: onGroups('ResumeProcesses', (group) =>
    autoScaling.send(new ResumeProcessesCommand({ ...group, ScalingProcesses })),
  ),
  updateGroups: onGroups('UpdateAutoScalingGroup', (group) =>
    autoScaling.send(new UpdateAutoScalingGroupCommand(group)),
  ),
  attachInstances: (resources, grants) =>
    attemptEach([tryAttaching, tryProtecting], (check) => check(resources, grants)),
} satisfies Record<string, PermissionCheck>;
