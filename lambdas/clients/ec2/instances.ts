import { type Instance as Described, EC2Client, type Filter, paginateDescribeInstances } from '@aws-sdk/client-ec2';
import { chunk } from 'es-toolkit';
import { CLUSTER_TAG, RUN_TAG } from '../../../core/api/tags.ts';
import { CLIENT_CONFIG } from '../aws/client.ts';
import { itemsOf } from '../aws/paging.ts';

export const ec2 = new EC2Client(CLIENT_CONFIG);

const summarize = (instance: Described) => ({
  id: instance.InstanceId ?? '',
  state: instance.State?.Name ?? 'pending',
  stateReason: instance.StateReason?.Message,
  address: instance.PrivateIpAddress,
  addresses: [
    instance.PrivateIpAddress,
    ...(instance.NetworkInterfaces ?? []).flatMap(({ PrivateIpAddresses = [], Ipv6Addresses = [] }) => [
      ...PrivateIpAddresses.map((each) => each.PrivateIpAddress),
      ...Ipv6Addresses.map((each) => each.Ipv6Address),
    ]),
  ].filter((address) => address !== undefined),
  launchedAt: new Date(instance.LaunchTime ?? 0).toISOString(),
  publicAddress: instance.PublicIpAddress,
  dnsNames: [instance.PrivateDnsName, instance.PublicDnsName].flatMap((name) => name || []),
  imageId: instance.ImageId,
  type: instance.InstanceType,
  isSpot: instance.InstanceLifecycle === 'spot',
  /** Whether replank launched the instance, as opposed to its Auto Scaling group. */
  isLaunchedByReplank: instance.Tags?.some(({ Key }) => Key === RUN_TAG) ?? false,
  /** Whether the instance has the cluster's tag, without which IAM denies Run Command on it. */
  hasClusterTag: instance.Tags?.some(({ Key }) => Key === CLUSTER_TAG) ?? false,
  subnetId: instance.SubnetId,
  zone: instance.Placement?.AvailabilityZone,
  group: instance.Tags?.find(({ Key }) => Key === 'aws:autoscaling:groupName')?.Value,
});
export type Instance = ReturnType<typeof summarize>;

// Instances are selected by filter, because EC2 returns an error for an id that it does not know yet, or any more.
const describe = (...Filters: Filter[]) =>
  itemsOf(paginateDescribeInstances({ client: ec2, pageSize: 1000 }, { Filters }), ({ Reservations = [] }) =>
    Reservations.flatMap(({ Instances = [] }) => Instances.map(summarize)),
  );

export const instancesOf = (cluster: string) =>
  describe({ Name: `tag:${CLUSTER_TAG}`, Values: [cluster] }, { Name: 'instance-state-name', Values: ['running'] });

/** The cluster's instances that run, or may run again. */
export const existingInstancesOf = async (cluster: string) =>
  (await describe({ Name: `tag:${CLUSTER_TAG}`, Values: [cluster] })).filter(
    (each) => !isShuttingDownOrTerminated(each),
  );

export const findInstance = async (id: string) => (await describe({ Name: 'instance-id', Values: [id] }))[0];

/** An EC2 filter takes at most 200 values. */
export async function findInstances(ids: string[]) {
  const found: Instance[] = [];
  for (const Values of chunk(ids, 200)) found.push(...(await describe({ Name: 'instance-id', Values })));
  return found;
}

export const findLaunchedWith = async (token: string) => (await describe({ Name: 'client-token', Values: [token] }))[0];

export const isShuttingDownOrTerminated = ({ state }: Instance) => state === 'shutting-down' || state === 'terminated';
