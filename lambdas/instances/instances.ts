import { type Instance as Described, EC2Client, type Filter, paginateDescribeInstances } from '@aws-sdk/client-ec2';
import { CLIENT } from '../aws/client.ts';
import { CLUSTER_TAG } from './tags.ts';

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
  subnetId: instance.SubnetId,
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

export const findLaunchedWith = async (token: string) => (await describe({ Name: 'client-token', Values: [token] }))[0];

/** EC2 launches one instance for a token, however often it is asked. */
export const launchToken = (attemptId: string, replacedId: string) => `replank-${attemptId}-${replacedId}`;

export const isGoing = ({ state }: Instance) => state === 'shutting-down' || state === 'terminated';
