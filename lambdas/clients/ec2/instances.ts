import { type Instance as Described, EC2Client, type Filter, paginateDescribeInstances } from '@aws-sdk/client-ec2';
import { CLUSTER_TAG, RUN_TAG } from '../../../core/api/tags.ts';
import { CLIENT } from '../aws/client.ts';

export const ec2 = new EC2Client(CLIENT);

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
  /** replank launched it, and not its group. */
  isOurs: instance.Tags?.some(({ Key }) => Key === RUN_TAG) ?? false,
  /** Run Command may reach it. */
  isTagged: instance.Tags?.some(({ Key }) => Key === CLUSTER_TAG) ?? false,
  subnetId: instance.SubnetId,
  zone: instance.Placement?.AvailabilityZone,
  group: instance.Tags?.find(({ Key }) => Key === 'aws:autoscaling:groupName')?.Value,
});
export type Instance = ReturnType<typeof summarize>;

// By filter and not by id: EC2 answers with an error for an id that it does not know yet, or no longer.
async function describe(...Filters: Filter[]) {
  const instances: Instance[] = [];
  for await (const { Reservations = [] } of paginateDescribeInstances({ client: ec2, pageSize: 1000 }, { Filters })) {
    instances.push(...Reservations.flatMap(({ Instances = [] }) => Instances.map(summarize)));
  }
  return instances;
}

export const instancesOf = (cluster: string) =>
  describe({ Name: `tag:${CLUSTER_TAG}`, Values: [cluster] }, { Name: 'instance-state-name', Values: ['running'] });

export const findInstance = async (id: string) => (await describe({ Name: 'instance-id', Values: [id] }))[0];

/** A filter takes 200 values. */
export async function findInstances(ids: string[]) {
  const found: Instance[] = [];
  for (let start = 0; start < ids.length; start += 200)
    found.push(...(await describe({ Name: 'instance-id', Values: ids.slice(start, start + 200) })));
  return found;
}

export const findLaunchedWith = async (token: string) => (await describe({ Name: 'client-token', Values: [token] }))[0];

export const isGoing = ({ state }: Instance) => state === 'shutting-down' || state === 'terminated';
