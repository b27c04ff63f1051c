import { AttachInstancesCommand, UpdateAutoScalingGroupCommand } from '@aws-sdk/client-auto-scaling';
import {
  type _InstanceType,
  type InstanceNetworkInterfaceSpecification,
  RunInstancesCommand,
} from '@aws-sdk/client-ec2';
import { autoScaling, type Group, lookAgain } from '../instances/groups.ts';
import { ec2, type Instance } from '../instances/instances.ts';
import { CLUSTER_TAG, RUN_TAG } from '../instances/tags.ts';
import type { templateOf } from '../instances/templates.ts';
import type { Replacement } from '../model/window.ts';
import type { Records } from '../store/records.ts';

/** Like for like, which keeps a mixed group's shares of types and of Spot. Each further try takes the policy's next type. */
function kindOf({ overrides }: Group, like: Instance, tries: number) {
  if (!overrides) return {};
  const types = [...new Set([like.type, ...overrides.flatMap(({ InstanceType }) => InstanceType ?? [])])];
  return {
    InstanceType: types[tries % types.length] as _InstanceType,
    InstanceMarketOptions: like.isSpot ? ({ MarketType: 'spot' } as const) : undefined,
  };
}

export const clientTokenOf = ({ token, tries }: Replacement) => `${token}-${tries}`;

/** Launches from the group's own template, in the subnet of the instance that it replaces, so that zones stay balanced. */
export async function launchLike(
  like: Instance,
  group: Group,
  template: Awaited<ReturnType<typeof templateOf>>,
  replacement: Replacement,
  runId: string,
) {
  const interfaces = template.data.NetworkInterfaces?.map((each) => ({ ...each, SubnetId: like.subnetId }));
  // The cluster's tag opens an instance to Run Command. Only the group may give it, which it does on attaching.
  const tags = group.tags.filter(
    ({ Key = '', PropagateAtLaunch }) => PropagateAtLaunch && Key !== CLUSTER_TAG && !Key.startsWith('aws:'),
  );
  const { Instances: [launched] = [] } = await ec2.send(
    new RunInstancesCommand({
      LaunchTemplate: { LaunchTemplateId: template.templateId, Version: template.version },
      ...{ MinCount: 1, MaxCount: 1, ClientToken: clientTokenOf(replacement) },
      ...kindOf(group, like, replacement.tries),
      // EC2 takes a subnet either on the instance or on its interfaces.
      ...(interfaces?.length
        ? { NetworkInterfaces: interfaces as InstanceNetworkInterfaceSpecification[] }
        : { SubnetId: like.subnetId }),
      TagSpecifications: [
        {
          ResourceType: 'instance',
          Tags: [...tags.map(({ Key, Value }) => ({ Key, Value })), { Key: RUN_TAG, Value: runId }],
        },
      ],
    }),
  );
  if (!launched?.InstanceId) throw new Error('EC2 answered RunInstances without an instance.');
  return launched.InstanceId;
}

const setMaximum = ({ name }: Group, MaxSize: number) =>
  autoScaling.send(new UpdateAutoScalingGroupCommand({ AutoScalingGroupName: name, MaxSize })).catch(lookAgain);

/**
 * Raises the group's maximum size, if so many more instances would not fit. It never sets less than it has before: the
 * group may have been read stale, and a maximum below its true size would have it terminate an undrained node.
 */
export async function makeRoom(records: Records, group: Group, instances: number) {
  const weight = Math.max(1, ...(group.overrides ?? []).map(({ WeightedCapacity = 1 }) => Number(WeightedCapacity)));
  const needed = group.desired + instances * weight;
  if (instances === 0 || needed <= group.max) return;
  const earlier = (await records.raisedMaximumSizes()).find((raised) => raised.group === group.name);
  // The last raise was cut off, has been undone, or does not show yet. The next waits until it does.
  if (earlier?.last === group.max && earlier.to > group.max) return void (await setMaximum(group, earlier.to));
  const from = earlier?.to === group.max ? earlier.from : group.max;
  const to = Math.max(needed, earlier?.to ?? 0);
  await records.put('headroom', group.name, { group: group.name, from, last: group.max, to, restored: false });
  await setMaximum(group, to);
}

/** Attaching raises the desired capacity relatively, whatever an autoscaler has made of it. */
export const attach = ({ name }: Group, instanceId: string) =>
  autoScaling
    .send(new AttachInstancesCommand({ AutoScalingGroupName: name, InstanceIds: [instanceId] }))
    .catch(lookAgain);
