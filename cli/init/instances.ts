/** Finds the EC2 instances of a cluster's Nodes before they have replank's tag. */

import { isIPv4 } from 'node:net';
import { AutoScalingClient, paginateDescribeAutoScalingGroups } from '@aws-sdk/client-auto-scaling';
import { EC2Client, type Instance, paginateDescribeInstances } from '@aws-sdk/client-ec2';
import { chunk, compact, difference, uniq } from 'es-toolkit';
import { groupBy } from '../../core/grouping.ts';
import { Refused } from '../../core/run/errors.ts';
import { itemsOf } from '../../lambdas/clients/aws/paging.ts';
import type { Node } from '../../lambdas/clients/kubernetes/nodes.ts';
import { isManaged } from '../../lambdas/clients/kubernetes/nodes.ts';
import type { ClientConfig } from '../credentials.ts';

export type OwnedInstance = Instance & { owner?: string };
export interface BoundNode {
  node: Node;
  instance: OwnedInstance;
}

async function describe(ec2: EC2Client, Name: string, values: string[]) {
  const found: OwnedInstance[] = [];
  for (const Values of chunk(values, 150)) {
    const Filters = [
      { Name, Values },
      { Name: 'instance-state-name', Values: ['running'] },
    ];
    const pages = paginateDescribeInstances({ client: ec2, pageSize: 1000 }, { Filters });
    found.push(
      ...(await itemsOf(pages, ({ Reservations = [] }) =>
        Reservations.flatMap(({ OwnerId: owner, Instances = [] }) => Instances.map((each) => ({ ...each, owner }))),
      )),
    );
  }
  return found;
}

/** Private addresses repeat from one VPC to the next, so only the VPC that has more of them than any other counts. */
export function inClustersVpc(byId: OwnedInstance[], byAddress: OwnedInstance[]) {
  const [first = [], second = []] = [...groupBy([...byId, ...byAddress], ({ VpcId }) => [VpcId]).values()].sort(
    (a, b) => b.length - a.length,
  );
  if (byId.length === 0 && first.length > 0 && first.length === second.length)
    throw new Refused(
      `The Nodes have no provider ids, and ${first[0]?.VpcId} and ${second[0]?.VpcId} both have instances with their addresses. Set spec.providerID on a Node, to aws:///ZONE/INSTANCE.`,
    );
  const vpcs = (byId.length > 0 ? byId : first).map(({ VpcId }) => VpcId);
  return byAddress.filter(({ VpcId }) => vpcs.includes(VpcId));
}

/** Leaves out the Nodes that replank does not manage. `unbound` are those of the others that have no running instance. */
export async function bindToInstances(config: ClientConfig, allNodes: Node[]) {
  const ec2 = new EC2Client(config);
  const nodes = allNodes.filter(isManaged);
  const [byId, byAddress] = await Promise.all([
    describe(ec2, 'instance-id', uniq(nodes.flatMap(({ instanceId }) => instanceId ?? []))),
    describe(
      ec2,
      'private-ip-address',
      nodes.flatMap(({ instanceId, addresses }) => (instanceId ? [] : addresses.filter(isIPv4))),
    ),
  ]);
  const candidates = inClustersVpc(byId, byAddress);
  const instanceOf = ({ instanceId, addresses }: Node) =>
    instanceId
      ? byId.find(({ InstanceId }) => InstanceId === instanceId)
      : candidates.find(({ PrivateIpAddress = '' }) => addresses.includes(PrivateIpAddress));
  // Without one provider id, a few addresses that match may be those of strangers, in another account than the cluster's.
  const isConvincing =
    byId.length > 0 ||
    (candidates.length * 2 > nodes.length &&
      nodes.every((node) => !node.isControlPlane || !node.ready || instanceOf(node)));
  const bound = (isConvincing ? nodes : []).flatMap((node): BoundNode | [] => {
    const instance = instanceOf(node);
    return instance ? { node, instance } : [];
  });
  return {
    bound,
    unbound: difference(
      nodes,
      bound.map(({ node }) => node),
    ),
  };
}

export const tagOn = ({ Tags = [] }: { Tags?: { Key?: string; Value?: string }[] }, key: string) =>
  Tags.find(({ Key }) => Key === key)?.Value;

export const groupOf = ({ instance }: BoundNode) => tagOn(instance, 'aws:autoscaling:groupName');

/** The instances' Auto Scaling groups, and those of `others` that exist. */
export async function groupsOf(config: ClientConfig, bound: BoundNode[], others: string[] = []) {
  const client = new AutoScalingClient(config);
  const pages = chunk(uniq([...compact(bound.map(groupOf)), ...others]), 50).map((AutoScalingGroupNames) =>
    itemsOf(paginateDescribeAutoScalingGroups({ client }, { AutoScalingGroupNames }), (page) => page.AutoScalingGroups),
  );
  return (await Promise.all(pages)).flat();
}
