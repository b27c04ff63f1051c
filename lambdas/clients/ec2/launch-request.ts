import type { _InstanceType, InstanceNetworkInterfaceSpecification, RunInstancesRequest } from '@aws-sdk/client-ec2';
import type { Launch } from '../../../core/api/role-check.ts';
import { CLUSTER_TAG, RUN_TAG } from '../../../core/api/tags.ts';
import type { Group } from './groups.ts';
import type { Template } from './templates.ts';

/** Like for like, which keeps a mixed group's shares of types and of Spot. Each further try takes the policy's next type. */
function typeAndMarket({ overrides }: Group, like: Launch['like'], tries: number) {
  if (!overrides) return {};
  const types = [...new Set([like.type ?? [], overrides.flatMap(({ InstanceType }) => InstanceType ?? [])].flat())];
  return {
    InstanceType: types[tries % types.length] as _InstanceType,
    InstanceMarketOptions: like.isSpot ? ({ MarketType: 'spot' } as const) : undefined,
  };
}

/** What a dry run goes by in a group that has no instance. */
export const likeNoInstance = ({ subnetIds: [subnetId] }: Group): Launch['like'] => ({ subnetId, isSpot: false });

/** Asks for one instance from the group's own template, in the subnet of the instance that it replaces, so that zones stay balanced. */
export function launchRequest(
  like: Launch['like'],
  group: Group,
  { templateId, version, data }: Template,
  tries: number,
  runId: string,
): RunInstancesRequest {
  const interfaces = data.NetworkInterfaces?.map((each) => ({ ...each, SubnetId: like.subnetId }));
  // The cluster's tag opens an instance to Run Command. Only the group may give it, which it does on attaching.
  const tags = group.tags.filter(
    ({ Key = '', PropagateAtLaunch }) => PropagateAtLaunch && Key !== CLUSTER_TAG && !Key.startsWith('aws:'),
  );
  return {
    LaunchTemplate: { LaunchTemplateId: templateId, Version: version },
    MinCount: 1,
    MaxCount: 1,
    ...typeAndMarket(group, like, tries),
    // EC2 takes a subnet either on the instance or on its interfaces.
    ...(interfaces?.length
      ? { NetworkInterfaces: interfaces as InstanceNetworkInterfaceSpecification[] }
      : { SubnetId: like.subnetId }),
    // The group's placement group outranks the template's.
    Placement: group.placementGroup ? { Tenancy: data.Placement?.Tenancy, GroupName: group.placementGroup } : undefined,
    TagSpecifications: [
      {
        ResourceType: 'instance',
        Tags: [...tags.map(({ Key, Value }) => ({ Key, Value })), { Key: RUN_TAG, Value: runId }],
      },
    ],
  };
}
