/** The settings that follow from what AWS knows of a cluster's instances. */

import {
  DescribeTargetHealthCommand,
  ElasticLoadBalancingV2Client,
  paginateDescribeTargetGroups,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { GetInstanceProfileCommand, IAMClient } from '@aws-sdk/client-iam';
import { compact, uniq } from 'es-toolkit';
import type * as z from 'zod';
import type { OwnSettings } from '../../core/api/cluster-settings.ts';
import { namesOf } from '../../core/api/findings.ts';
import { CONTROL_PLANE } from '../../core/api/pool.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import { groupBy } from '../../core/grouping.ts';
import { messageOf } from '../../core/run/errors.ts';
import { itemsOf } from '../../lambdas/clients/aws/paging.ts';
import type { Node } from '../../lambdas/clients/kubernetes/nodes.ts';
import type { ClientConfig } from '../credentials.ts';
import { asName } from '../names.ts';
import { needsRelay } from './endpoint.ts';
import { type BoundNode, bindToInstances, groupOf, groupsOf } from './instances.ts';

export type DiscoveredSettings = Pick<z.input<typeof OwnSettings>, 'relay' | 'targetGroups' | 'pools'>;

/** kubeadm's default. A target on another port of the same node may well be an ingress controller's. */
const API_SERVER_PORT = 6443;

async function roleOf(config: ClientConfig, { IamInstanceProfile }: BoundNode['instance']) {
  const InstanceProfileName = IamInstanceProfile?.Arn?.split('/').at(-1);
  if (!InstanceProfileName) return undefined;
  const { InstanceProfile } = await new IAMClient(config).send(new GetInstanceProfileCommand({ InstanceProfileName }));
  const [role] = InstanceProfile?.Roles ?? [];
  return role && `${role.Path}${role.RoleName}`.slice(1);
}

/** A pool is upgraded in place, since replacing its nodes needs an AMI of the target version. */
async function poolsAmong(
  cluster: string,
  bound: BoundNode[],
  roleOn: (node: BoundNode) => Promise<string | undefined>,
) {
  const pools: NonNullable<DiscoveredSettings['pools']> = {};
  for (const [autoScalingGroup, members] of groupBy(bound, (each) => compact([groupOf(each)]))) {
    if (members.some(({ node }) => node.isControlPlane)) continue;
    const short = asName(autoScalingGroup.replace(cluster, ''));
    const isFree = (name: string) => name !== '' && name !== CONTROL_PLANE && !(name in pools);
    const name = [short, asName(autoScalingGroup)].find(isFree) ?? `pool-${Object.keys(pools).length + 1}`;
    pools[name] = { autoScalingGroup, strategy: 'in-place', instanceRole: await roleOn(members[0]) };
  }
  return pools;
}

/** The target groups in front of the API servers, but for those that a plan finds through the Auto Scaling groups. */
async function unattachedTargetGroups(config: ClientConfig, controlPlane: BoundNode[]) {
  const client = new ElasticLoadBalancingV2Client(config);
  const attached = (await groupsOf(config, controlPlane)).flatMap(({ TargetGroupARNs = [] }) => TargetGroupARNs);
  const ids = controlPlane.flatMap(({ instance }) => [instance.InstanceId, instance.PrivateIpAddress]);
  const all = await itemsOf(paginateDescribeTargetGroups({ client }, {}), (page) => page.TargetGroups);
  const candidates = all.flatMap(({ TargetGroupArn = '', VpcId }) =>
    !attached.includes(TargetGroupArn) && controlPlane.some(({ instance }) => instance.VpcId === VpcId)
      ? TargetGroupArn
      : [],
  );
  const found = await mapConcurrently(candidates, async (TargetGroupArn) => {
    const { TargetHealthDescriptions = [] } = await client.send(new DescribeTargetHealthCommand({ TargetGroupArn }));
    const hasApiServer = TargetHealthDescriptions.some(
      ({ Target }) => ids.includes(Target?.Id) && Target?.Port === API_SERVER_PORT,
    );
    return hasApiServer ? [TargetGroupArn] : [];
  });
  return found.flat();
}

/** The relay gets a node's security groups, since every node has to reach the endpoint too. A worker's open the least. */
function relayAt(endpoint: string, bound: BoundNode[], controlPlane: BoundNode[]) {
  const { instance } = bound.find(({ node }) => !node.isControlPlane) ?? bound[0] ?? {};
  return {
    endpoint,
    subnets: uniq(compact(controlPlane.map(({ instance }) => instance.SubnetId))),
    securityGroups: compact((instance?.SecurityGroups ?? []).map(({ GroupId }) => GroupId)).slice(0, 5),
  };
}

/** Only the instances have to be found. What cannot be read beyond them is left out, with a warning. */
export async function discoverOnAws(
  config: ClientConfig,
  cluster: string,
  nodes: Node[],
  endpoint: string,
  warnings: string[],
) {
  const { bound, unbound } = await bindToInstances(config, nodes);
  const controlPlane = bound.filter(({ node }) => node.isControlPlane);
  if (controlPlane.length === 0) throw new Error(`no running instance in ${config.region} is a control-plane node`);
  if (unbound.length > 0) warnings.push(`Found no running instance for ${namesOf(unbound)}`);
  const orWarn = <T>(what: string, work: Promise<T>) =>
    work.catch((error: unknown) => void warnings.push(`Could not read ${what}: ${messageOf(error)}`));
  const [pools, targetGroups = [], isPrivate] = await Promise.all([
    poolsAmong(cluster, bound, ({ instance }) => orWarn("an instance's role", roleOf(config, instance))),
    orWarn('the target groups', unattachedTargetGroups(config, controlPlane)),
    needsRelay(endpoint),
  ]);
  const settings: DiscoveredSettings = {
    relay: isPrivate ? relayAt(endpoint, bound, controlPlane) : undefined,
    targetGroups: targetGroups.length > 0 ? targetGroups : undefined,
    pools: Object.keys(pools).length > 0 ? pools : undefined,
  };
  return { account: controlPlane[0]?.instance.owner, region: config.region, instances: bound.length, settings };
}
