import type { _InstanceType, InstanceNetworkInterfaceSpecification, RunInstancesRequest } from '@aws-sdk/client-ec2';
import type { Launch } from '../../../core/api/role-check.ts';
import { CLUSTER_TAG, RUN_TAG } from '../../../core/api/tags.ts';
import type { Group } from './groups.ts';
import type { Template } from './templates.ts';

/** Keeps the old instance's type and Spot choice, and so a mixed group's shares. Each retry takes the next type. */
function typeAndMarket({ overrides }: Group, old: Launch['like'], tries: number) {
  if (!overrides) return {};
  const types = [...new Set([old.type ?? [], overrides.flatMap(({ InstanceType }) => InstanceType ?? [])].flat())];
  return {
    InstanceType: types[tries % types.length] as _InstanceType,
    InstanceMarketOptions: old.isSpot ? ({ MarketType: 'spot' } as const) : undefined,
  };
}

/** Takes the place of the old instance in a dry run for an Auto Scaling group that has no instances. */
export const placeholderInstanceOf = ({ subnetIds: [subnetId] }: Group): Launch['like'] => ({
  subnetId,
  isSpot: false,
});

/** Requests one instance from the group's launch template, in the old instance's subnet to keep zones balanced. */
export function launchRequest(
  old: Launch['like'],
  group: Group,
  { templateId, version, data }: Template,
  tries: number,
  runId: string,
): RunInstancesRequest {
  const interfaces = data.NetworkInterfaces?.map((each) => ({ ...each, SubnetId: old.subnetId }));
  // The cluster's tag allows Run Command on an instance, so only the group may set it, when the instance is attached.
  const tags = group.tags.filter(
    ({ Key = '', PropagateAtLaunch }) => PropagateAtLaunch && Key !== CLUSTER_TAG && !Key.startsWith('aws:'),
  );
  return {
    LaunchTemplate: { LaunchTemplateId: templateId, Version: version },
    MinCount: 1,
    MaxCount: 1,
    ...typeAndMarket(group, old, tries),
    // EC2 accepts a subnet either on the instance or on its network interfaces, but not on both.
    ...(interfaces?.length
      ? { NetworkInterfaces: interfaces as InstanceNetworkInterfaceSpecification[] }
      : { SubnetId: old.subnetId }),
    // The Auto Scaling group's placement group overrides the launch template's.
    Placement: group.placementGroup ? { Tenancy: data.Placement?.Tenancy, GroupName: group.placementGroup } : undefined,
    TagSpecifications: [
      {
        ResourceType: 'instance',
        Tags: [...tags.map(({ Key, Value }) => ({ Key, Value })), { Key: RUN_TAG, Value: runId }],
      },
    ],
  };
}
