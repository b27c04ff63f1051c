import {
  AutoScalingClient,
  DescribeLifecycleHooksCommand,
  paginateDescribeAutoScalingGroups,
  paginateDescribeInstanceRefreshes,
} from '@aws-sdk/client-auto-scaling';
import { compact, uniq } from 'es-toolkit';
import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { CLIENT_CONFIG } from '../aws/client.ts';
import { itemsOf } from '../aws/paging.ts';
import type { Instance } from './instances.ts';

export const autoScaling = new AutoScalingClient(CLIENT_CONFIG);

/** Reads of an Auto Scaling group lag. When nothing else tells whether a write happened, replank waits this long. */
export const STALE_SECONDS = 30;

/** Auto Scaling also returns ValidationError for a write that is based on a stale read or names a very new resource. */
const RETRIED = ['ScalingActivityInProgressFault', 'ResourceContentionFault', 'ResourceInUseFault', 'ValidationError'];

/** For `.catch` on a write to a group. After a transient error, the step's next poll decides whether to write. */
export function rethrowAsNotYet(error: unknown): never {
  throw error instanceof Error && RETRIED.includes(error.name)
    ? new NotYet(`Auto Scaling says ${error.name}: ${error.message}`)
    : error;
}

export async function findGroup(name: string) {
  const [group] = await itemsOf(
    paginateDescribeAutoScalingGroups({ client: autoScaling }, { AutoScalingGroupNames: [name] }),
    (page) => page.AutoScalingGroups,
  );
  if (!group) return undefined;
  const { LaunchTemplateSpecification: mixed, Overrides = [] } = group.MixedInstancesPolicy?.LaunchTemplate ?? {};
  const { LaunchTemplateId: id, Version: version = '$Default' } = group.LaunchTemplate ?? mixed ?? {};
  return {
    name,
    desired: group.DesiredCapacity ?? 0,
    max: group.MaxSize ?? 0,
    min: group.MinSize ?? 0,
    /** Also undefined if an instance type has its own launch template, since one AMI cannot cover that group. */
    template: id && !Overrides.some((each) => each.LaunchTemplateSpecification) ? { id, version } : undefined,
    /** The instance type overrides, if the group has a mixed instances policy. */
    overrides: mixed && Overrides,
    /** The unit of the group's sizes: `units`, `vcpu` or `memory-mib`. */
    capacityType: group.DesiredCapacityType ?? 'units',
    subnetIds: group.VPCZoneIdentifier?.split(',') ?? [],
    placementGroup: group.PlacementGroup,
    capacityReservationPreference: group.CapacityReservationSpecification?.CapacityReservationPreference ?? 'default',
    hasWarmPool: group.WarmPoolConfiguration !== undefined,
    protectsNewInstances: group.NewInstancesProtectedFromScaleIn ?? false,
    suspended: (group.SuspendedProcesses ?? []).flatMap(({ ProcessName }) => ProcessName ?? []),
    hasOnlyEc2HealthChecks: group.HealthCheckType === 'EC2',
    tags: group.Tags ?? [],
    targetGroups: group.TargetGroupARNs ?? [],
    classicLoadBalancers: group.LoadBalancerNames ?? [],
    /** The ids of the instances that are protected from scale-in. */
    protected: (group.Instances ?? []).flatMap((each) => (each.ProtectedFromScaleIn && each.InstanceId) || []),
    /** The ids of the instances that the group has marked for replacement. */
    unhealthy: (group.Instances ?? []).flatMap((each) => (each.HealthStatus === 'Unhealthy' && each.InstanceId) || []),
    /** The lifecycle state of each instance, by instance id. */
    lifecycleStates: new Map((group.Instances ?? []).map((each) => [each.InstanceId, each.LifecycleState])),
  };
}
export type Group = NonNullable<Awaited<ReturnType<typeof findGroup>>>;

export async function getGroup(name: string) {
  const group = await findGroup(name);
  if (!group) throw new StepFailed(`The Auto Scaling group "${name}" no longer exists.`);
  return group;
}

export const isTerminating = (id: string, group?: Group) =>
  group?.lifecycleStates.get(id)?.startsWith('Terminat') ?? false;

const FINAL_REFRESH_STATUSES = ['Successful', 'Failed', 'Cancelled', 'RollbackFailed', 'RollbackSuccessful'];

export async function isRefreshing({ name }: Group) {
  const refreshes = await itemsOf(
    paginateDescribeInstanceRefreshes({ client: autoScaling }, { AutoScalingGroupName: name }),
    (page) => page.InstanceRefreshes,
  );
  return refreshes.some(({ Status = '' }) => !FINAL_REFRESH_STATUSES.includes(Status));
}

/** The names of the group's lifecycle hooks that pause an instance at launch. */
export async function launchHooksOf({ name }: Group) {
  const { LifecycleHooks = [] } = await autoScaling.send(
    new DescribeLifecycleHooksCommand({ AutoScalingGroupName: name }),
  );
  return LifecycleHooks.flatMap(({ LifecycleHookName = '', LifecycleTransition }) =>
    LifecycleTransition === 'autoscaling:EC2_INSTANCE_LAUNCHING' ? LifecycleHookName : [],
  );
}

/** The Auto Scaling groups that a cluster's instances belong to or that its pools name, as far as they exist. */
export async function findClusterGroups(instances: Instance[], { pools }: ClusterSettings) {
  const names = [...instances.map(({ group }) => group), ...Object.values(pools).map((pool) => pool.autoScalingGroup)];
  return compact(await Promise.all(uniq(compact(names)).map(findGroup)));
}

export const isTaggedFor = ({ tags }: Group, cluster: string) =>
  tags.some(({ Key, Value, PropagateAtLaunch }) => Key === CLUSTER_TAG && Value === cluster && PropagateAtLaunch);
