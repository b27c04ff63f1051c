import { ServiceError } from '../service-error.ts';
import type { Cloud, Group } from './cloud.ts';
import type { Actions, Query } from './query.ts';

function resize(group: Group, change: Partial<Pick<Group, 'min' | 'max' | 'desired'>>) {
  const { min = group.min, max = group.max, desired = group.desired } = change;
  if (desired < min || desired > max) {
    throw new ServiceError('ValidationError', `Desired capacity ${desired} must be between ${min} and ${max}`);
  }
  Object.assign(group, { min, max, desired });
}

function numberIn(query: Query, name: string) {
  const text = query.get(name);
  return text === undefined ? undefined : Number(text);
}

export function autoScaling(cloud: Cloud): Actions {
  const named = (query: Query) => cloud.group(query.get('AutoScalingGroupName'));
  const describe = (group: Group) => ({
    AutoScalingGroupName: group.name,
    LaunchTemplate: { LaunchTemplateId: group.template.id, Version: group.templateVersion },
    MinSize: group.min,
    MaxSize: group.max,
    DesiredCapacity: group.desired,
    HealthCheckType: group.healthCheckType,
    TargetGroupARNs: group.targetGroups,
    SuspendedProcesses: [...group.suspended].map((ProcessName) => ({ ProcessName })),
    Tags: Object.entries(group.tags).map(([Key, Value]) => ({ Key, Value, PropagateAtLaunch: true })),
    Instances: cloud.members(group).map(({ id, state }) => ({
      InstanceId: id,
      LifecycleState: state === 'running' ? 'InService' : 'Pending',
    })),
  });

  return {
    DescribeAutoScalingGroups(query) {
      const names = query.list('AutoScalingGroupNames.member');
      return { AutoScalingGroups: [...cloud.groups.values()].filter(({ name }) => names.includes(name)).map(describe) };
    },
    UpdateAutoScalingGroup(query) {
      const group = named(query);
      const max = numberIn(query, 'MaxSize') ?? group.max;
      // As on AWS, a lower maximum drags the desired capacity down with it.
      const desired = numberIn(query, 'DesiredCapacity') ?? Math.min(group.desired, max);
      resize(group, { min: numberIn(query, 'MinSize'), max, desired });
      group.templateVersion = query.get('LaunchTemplate.Version') ?? group.templateVersion;
      group.healthCheckType = query.get('HealthCheckType') ?? group.healthCheckType;
      group.gracePeriodSeconds = numberIn(query, 'HealthCheckGracePeriod') ?? group.gracePeriodSeconds;
      return {};
    },
    SuspendProcesses(query) {
      for (const name of query.list('ScalingProcesses.member')) named(query).suspended.add(name);
      return {};
    },
    ResumeProcesses(query) {
      const names = query.list('ScalingProcesses.member');
      // As on AWS, naming no process resumes them all.
      if (names.length === 0) named(query).suspended.clear();
      for (const name of names) named(query).suspended.delete(name);
      return {};
    },
    async AttachInstances(query) {
      const group = named(query);
      for (const instance of query.list('InstanceIds.member').map((id) => cloud.instance(id))) {
        if (instance.state !== 'running' || instance.group) {
          throw new ServiceError('ValidationError', `Instance ${instance.id} is not running, or is already in a group`);
        }
        resize(group, { desired: group.desired + 1 });
        await cloud.enrol(instance, group);
      }
      return {};
    },
    TerminateInstanceInAutoScalingGroup(query) {
      const instance = cloud.instances.get(query.get('InstanceId') ?? '');
      if (!instance?.group)
        throw new ServiceError('ValidationError', 'Instance Id not found - No managed instance found');
      const decrement = query.get('ShouldDecrementDesiredCapacity') === 'true' ? 1 : 0;
      resize(instance.group, { desired: instance.group.desired - decrement });
      cloud.terminate(instance);
      return {};
    },
    // A refresh is only ever seen here, never carried out.
    StartInstanceRefresh(query) {
      named(query).refreshing = true;
      return {};
    },
    CancelInstanceRefresh(query) {
      named(query).refreshing = false;
      return {};
    },
    DescribeInstanceRefreshes: (query) => ({
      InstanceRefreshes: named(query).refreshing ? [{ InstanceRefreshId: 'refresh-1', Status: 'InProgress' }] : [],
    }),
  };
}
