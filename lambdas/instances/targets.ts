import { DescribeTargetHealthCommand, ElasticLoadBalancingV2Client } from '@aws-sdk/client-elastic-load-balancing-v2';
import { CLIENT } from '../aws/client.ts';

export const loadBalancing = new ElasticLoadBalancingV2Client(CLIENT);

/** A target's id is an instance id or an address, as the target group's type has it. */
export async function targetsOf(group: string) {
  const described = await loadBalancing.send(new DescribeTargetHealthCommand({ TargetGroupArn: group }));
  return (described.TargetHealthDescriptions ?? []).map(({ Target, TargetHealth }) => ({
    group,
    id: Target?.Id ?? '',
    port: Target?.Port,
    state: TargetHealth?.State ?? 'unavailable',
  }));
}
export type Target = Awaited<ReturnType<typeof targetsOf>>[number];
