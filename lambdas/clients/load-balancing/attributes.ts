import {
  DescribeLoadBalancerAttributesCommand,
  DescribeTargetGroupAttributesCommand,
  DescribeTargetGroupsCommand,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { loadBalancing } from './targets.ts';

const CROSS_ZONE = 'load_balancing.cross_zone.enabled';

const attributeIn = ({ Attributes = [] }: { Attributes?: { Key?: string; Value?: string }[] }, name: string) =>
  Attributes.find(({ Key }) => Key === name)?.Value;

/** A target group's settings that affect deregistration and forwarding. Returns undefined unless a Network Load Balancer uses it. */
export async function nlbSettingsOf(targetGroup: string) {
  const { TargetGroups: [described] = [] } = await loadBalancing.send(
    new DescribeTargetGroupsCommand({ TargetGroupArns: [targetGroup] }),
  );
  const LoadBalancerArn = described?.LoadBalancerArns?.find((arn) => arn.includes(':loadbalancer/net/'));
  if (!LoadBalancerArn) return undefined;
  const [ofGroup, ofBalancer] = await Promise.all([
    loadBalancing.send(new DescribeTargetGroupAttributesCommand({ TargetGroupArn: targetGroup })),
    loadBalancing.send(new DescribeLoadBalancerAttributesCommand({ LoadBalancerArn })),
  ]);
  // The target group's setting overrides the load balancer's, unless its value is use_load_balancer_configuration.
  const crossZone = [ofGroup, ofBalancer]
    .map((each) => attributeIn(each, CROSS_ZONE))
    .find((value) => value === 'true' || value === 'false');
  return {
    targetGroup,
    isIpv6: described?.IpAddressType === 'ipv6',
    /** Absent if health checks go to each target's own port. */
    healthCheckPort: Number(described?.HealthCheckPort) || undefined,
    isCrossZone: crossZone === 'true',
    deregistrationSeconds: Number(attributeIn(ofGroup, 'deregistration_delay.timeout_seconds')),
  };
}
