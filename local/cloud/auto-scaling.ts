import { ServiceError } from '../service-error.ts';
import type { Pager } from '../services/paging.ts';
import type { Cloud } from './cloud.ts';
import type { Actions, Query } from './query.ts';
import type { Group } from './resources.ts';
import { NETWORK } from './resources.ts';

const PROCESSES = [
  'Launch',
  'Terminate',
  'AddToLoadBalancer',
  'AlarmNotification',
  'AZRebalance',
  'HealthCheck',
  'InstanceRefresh',
  'ReplaceUnhealthy',
  'ScheduledActions',
];

const invalid = (message: string) => new ServiceError('ValidationError', message);

function resize(group: Group, change: Partial<Pick<Group, 'min' | 'max' | 'desired'>>) {
  const { min = group.min, max = group.max, desired = group.desired } = change;
  if (desired < min || desired > max) throw invalid(`Desired capacity ${desired} must be between ${min} and ${max}`);
  Object.assign(group, { min, max, desired });
}

/** A request that names no process applies to all processes. */
function processesIn(query: Query) {
  const names = query.list('ScalingProcesses.member');
  const unknown = names.find((name) => !PROCESSES.includes(name));
  if (unknown) throw invalid(`Invalid ScalingProcesses: ${unknown}`);
  return names.length > 0 ? names : PROCESSES;
}

function pageOf<T>(all: T[], query: Query, pager: Pager) {
  const size = query.number('MaxRecords') ?? 50;
  if (size < 1 || size > 100) throw invalid('MaxRecords must be between 1 and 100');
  return pager(all, size, query.get('NextToken'));
}

function launchesFrom({ template, templateVersion: Version, types, overrideImageId: ImageId }: Group) {
  const LaunchTemplate = { LaunchTemplateId: template.id, Version };
  const Overrides = types?.map((InstanceType) => ({ InstanceType, ImageId }));
  return types
    ? { MixedInstancesPolicy: { LaunchTemplate: { LaunchTemplateSpecification: LaunchTemplate, Overrides } } }
    : { LaunchTemplate };
}

const hook = (LifecycleHookName: string, LifecycleTransition: string) => ({ LifecycleHookName, LifecycleTransition });

export function autoScaling(cloud: Cloud): Actions {
  const named = (query: Query) => cloud.group(query.get('AutoScalingGroupName'));
  const changing = (query: Query) => cloud.changingGroup(named(query));

  function instancesIn(query: Query, most: number) {
    const ids = query.list('InstanceIds.member');
    if (ids.length > most) throw invalid(`A call takes at most ${most} instances`);
    return ids.map((id) => {
      const instance = cloud.instances.get(id);
      if (!instance || !cloud.shown.instances.read(instance)) throw invalid(`Invalid Instance ID(s): [${id}]`);
      return instance;
    });
  }

  function requireVersion(group: Group, version: string) {
    try {
      cloud.shownImageOf(group, version);
    } catch {
      throw invalid('You must use a valid fully-formed launch template. The launch template version does not exist');
    }
  }

  const describe = (group: ReturnType<Cloud['shown']['groups']['read']>) => ({
    AutoScalingGroupName: group.name,
    ...launchesFrom(group),
    MinSize: group.min,
    MaxSize: group.max,
    DesiredCapacity: group.desired,
    DesiredCapacityType: group.capacityType,
    VPCZoneIdentifier: NETWORK.subnet,
    PlacementGroup: group.placementGroup,
    CapacityReservationSpecification: {
      CapacityReservationPreference: group.capacityReservationPreference ?? 'default',
    },
    HealthCheckType: group.healthCheckType,
    TargetGroupARNs: group.targetGroups,
    SuspendedProcesses: [...group.suspended].map((ProcessName) => ({ ProcessName })),
    Tags: Object.entries(group.tags).map(([Key, Value]) => ({ Key, Value, PropagateAtLaunch: true })),
    Instances: group.instances.map(({ id, lifecycle, isProtected, isHealthy }) => ({
      InstanceId: id,
      LifecycleState: lifecycle,
      ProtectedFromScaleIn: isProtected,
      HealthStatus: isHealthy ? 'Healthy' : 'Unhealthy',
    })),
  });

  return {
    DescribeAutoScalingGroups(query) {
      const names = query.list('AutoScalingGroupNames.member');
      if (names.length > (query.number('MaxRecords') ?? 50)) throw invalid('More groups are named than MaxRecords');
      const found = [...cloud.groups.values()].filter(({ name }) => names.length === 0 || names.includes(name));
      const { items, next } = pageOf(found, query, cloud.pagers.groups);
      return { AutoScalingGroups: items.map((group) => describe(cloud.shown.groups.read(group))), NextToken: next };
    },
    UpdateAutoScalingGroup(query) {
      const group = changing(query);
      const [plain, mixed] = ['LaunchTemplate', 'MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification'].map(
        (name) => query.get(`${name}.Version`),
      );
      const version = plain ?? mixed;
      if (version) requireVersion(group, version);
      const max = query.number('MaxSize') ?? group.max;
      // As on AWS, lowering the maximum also lowers the desired capacity.
      const desired = query.number('DesiredCapacity') ?? Math.min(group.desired, max);
      resize(group, { min: query.number('MinSize'), max, desired });
      // As on AWS, setting a plain launch template removes the mixed instances policy.
      if (plain) group.types = undefined;
      group.templateVersion = version ?? group.templateVersion;
      group.healthCheckType = query.get('HealthCheckType') ?? group.healthCheckType;
      group.gracePeriodSeconds = query.number('HealthCheckGracePeriod') ?? group.gracePeriodSeconds;
      return {};
    },
    CreateOrUpdateTags(query) {
      for (const tag of query.structures('Tags.member')) {
        const group = cloud.changingGroup(cloud.group(tag.get('ResourceId')));
        if (tag.get('PropagateAtLaunch') !== 'true') throw invalid('The local cloud knows only tags that propagate');
        group.tags = { ...group.tags, [tag.get('Key') ?? '']: tag.get('Value') ?? '' };
      }
      return {};
    },
    SuspendProcesses(query) {
      const { suspended } = changing(query);
      for (const name of processesIn(query)) suspended.add(name);
      return {};
    },
    ResumeProcesses(query) {
      const { suspended } = changing(query);
      for (const name of processesIn(query)) suspended.delete(name);
      return {};
    },
    async AttachInstances(query) {
      const instances = instancesIn(query, 20);
      const unfit = instances.find(({ state, group }) => state !== 'running' || group);
      if (unfit) throw invalid(`Instance ${unfit.id} is not running, or is already in a group`);
      const group = changing(query);
      if (group.suspended.has('Launch')) throw invalid('The Launch process of the group is suspended');
      resize(group, { desired: group.desired + instances.length });
      for (const instance of instances) {
        instance.pendingUntil = cloud.now() + cloud.delays.attaching * 1000;
        await cloud.attach(instance, group);
      }
      return {};
    },
    TerminateInstanceInAutoScalingGroup(query) {
      const instance = cloud.instances.get(query.get('InstanceId') ?? '');
      const { group, formerGroup, state } = instance ?? {};
      if (!instance || !(group ?? (state === 'shutting-down' && formerGroup)))
        throw invalid('Instance Id not found - No managed instance found');
      if (!group || /^(Pending|Terminating)/.test(cloud.lifecycleOf(instance)))
        throw new ServiceError('ScalingActivityInProgress', 'A scaling activity is in progress and blocks this action');
      const decrement = query.get('ShouldDecrementDesiredCapacity') === 'true' ? 1 : 0;
      resize(cloud.changingGroup(group), { desired: group.desired - decrement });
      if (group.holdSeconds) instance.heldUntil = cloud.now() + group.holdSeconds * 1000;
      else cloud.terminate(instance);
      return {};
    },
    SetInstanceProtection(query) {
      for (const instance of instancesIn(query, 50)) {
        if (instance.group !== named(query) || !/^(InService|Standby)/.test(cloud.lifecycleOf(instance)))
          throw invalid(`${instance.id} is not in service in the group`);
        instance.isProtected = query.get('ProtectedFromScaleIn') === 'true';
      }
      return {};
    },
    DescribeLifecycleHooks(query) {
      const { launchHookSeconds, holdSeconds } = named(query);
      const onLaunch = hook('on-launch', 'autoscaling:EC2_INSTANCE_LAUNCHING');
      const onTermination = hook('on-termination', 'autoscaling:EC2_INSTANCE_TERMINATING');
      return { LifecycleHooks: [...(launchHookSeconds ? [onLaunch] : []), ...(holdSeconds ? [onTermination] : [])] };
    },
    // An instance refresh only shows as in progress. It replaces no instances.
    StartInstanceRefresh(query) {
      named(query).refreshing = true;
      return {};
    },
    CancelInstanceRefresh(query) {
      named(query).refreshing = false;
      return {};
    },
    DescribeInstanceRefreshes(query) {
      const all = named(query).refreshing ? [{ InstanceRefreshId: 'refresh-1', Status: 'InProgress' }] : [];
      const { items, next } = pageOf(all, query, cloud.pagers.refreshes);
      return { InstanceRefreshes: items, NextToken: next };
    },
  };
}
