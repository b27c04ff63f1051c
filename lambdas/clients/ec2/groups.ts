import {
  AutoScalingClient,
  DescribeLifecycleHooksCommand,
  paginateDescribeAutoScalingGroups,
  paginateDescribeInstanceRefreshes,
} from '@aws-sdk/client-auto-scaling';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { CLIENT } from '../aws/client.ts';
import { itemsOf } from '../aws/paging.ts';

export const autoScaling = new AutoScalingClient(CLIENT);

/** How long a group is given to show a write, where nothing else tells whether there was one. */
export const STALE_SECONDS = 30;

/** A ValidationError is also what a write gets that was decided on a stale read, or names something too new to be known. */
const MAY_PASS = ['ScalingActivityInProgressFault', 'ResourceContentionFault', 'ResourceInUseFault', 'ValidationError'];

/** For `.catch` on a write to a group: it is decided afresh at the next look, until the step's time is up. */
export function lookAgain(error: unknown): never {
  throw error instanceof Error && MAY_PASS.includes(error.name)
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
    /** Absent too where an instance type has a template of its own, which one AMI cannot stand for. */
    template: id && !Overrides.some((each) => each.LaunchTemplateSpecification) ? { id, version } : undefined,
    /** Set for a mixed instances policy. */
    overrides: mixed && Overrides,
    /** What its sizes count: `units`, `vcpu` or `memory-mib`. */
    capacityType: group.DesiredCapacityType ?? 'units',
    subnetIds: group.VPCZoneIdentifier?.split(',') ?? [],
    placementGroup: group.PlacementGroup,
    capacityReservationPreference: group.CapacityReservationSpecification?.CapacityReservationPreference ?? 'default',
    hasWarmPool: group.WarmPoolConfiguration !== undefined,
    protectsAll: group.NewInstancesProtectedFromScaleIn ?? false,
    suspended: (group.SuspendedProcesses ?? []).flatMap(({ ProcessName }) => ProcessName ?? []),
    checksInstancesOnly: group.HealthCheckType === 'EC2',
    tags: group.Tags ?? [],
    targetGroups: group.TargetGroupARNs ?? [],
    classicLoadBalancers: group.LoadBalancerNames ?? [],
    /** The ids of the instances that are protected from scale-in. */
    protected: (group.Instances ?? []).flatMap((each) => (each.ProtectedFromScaleIn && each.InstanceId) || []),
    /** The ids of the instances that the group has marked for replacement. */
    unhealthy: (group.Instances ?? []).flatMap((each) => (each.HealthStatus === 'Unhealthy' && each.InstanceId) || []),
    /** The lifecycle state of each instance. */
    members: new Map((group.Instances ?? []).map((each) => [each.InstanceId, each.LifecycleState])),
  };
}
export type Group = NonNullable<Awaited<ReturnType<typeof findGroup>>>;

export async function getGroup(name: string) {
  const group = await findGroup(name);
  if (!group) throw new StepFailed(`The Auto Scaling group "${name}" no longer exists.`);
  return group;
}

export const isTerminating = (id: string, group?: Group) => group?.members.get(id)?.startsWith('Terminat') ?? false;

const REFRESH_OVER = ['Successful', 'Failed', 'Cancelled', 'RollbackFailed', 'RollbackSuccessful'];

export async function isRefreshing({ name }: Group) {
  const refreshes = await itemsOf(
    paginateDescribeInstanceRefreshes({ client: autoScaling }, { AutoScalingGroupName: name }),
    (page) => page.InstanceRefreshes,
  );
  return refreshes.some(({ Status = '' }) => !REFRESH_OVER.includes(Status));
}

/** The names of the lifecycle hooks that hold an instance which the group launches. */
export async function launchHooksOf({ name }: Group) {
  const { LifecycleHooks = [] } = await autoScaling.send(
    new DescribeLifecycleHooksCommand({ AutoScalingGroupName: name }),
  );
  return LifecycleHooks.flatMap(({ LifecycleHookName = '', LifecycleTransition }) =>
    LifecycleTransition === 'autoscaling:EC2_INSTANCE_LAUNCHING' ? LifecycleHookName : [],
  );
}

export const isTaggedFor = ({ tags }: Group, cluster: string) =>
  tags.some(({ Key, Value, PropagateAtLaunch }) => Key === CLUSTER_TAG && Value === cluster && PropagateAtLaunch);
