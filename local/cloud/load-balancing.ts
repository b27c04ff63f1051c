import { ServiceError } from '../service-error.ts';
import type { Cloud } from './cloud.ts';
import type { Actions, Query } from './query.ts';
import { NETWORK } from './resources.ts';

export function loadBalancing(cloud: Cloud): Actions {
  function groupIn(query: Query) {
    const arn = query.get('TargetGroupArn') ?? '';
    if (!cloud.targets.has(arn)) throw new ServiceError('TargetGroupNotFound', `Target groups '${arn}' not found`);
    return arn;
  }

  const idsIn = (query: Query) => query.structures('Targets.member').map((each) => each.get('Id') ?? '');

  const healthOf = async (id: string) =>
    (await cloud.hardware.passesHealthCheck(cloud.instance(id).address)) ? 'healthy' : 'unhealthy';

  return {
    async RegisterTargets(query) {
      const arn = groupIn(query);
      const instances = idsIn(query).map((id) => {
        const instance = cloud.instances.get(id);
        if (!instance || cloud.shown.instances.read(instance)?.state !== 'running')
          throw new ServiceError('InvalidTarget', `The target '${id}' is not in a running state`);
        return instance;
      });
      for (const instance of instances) await cloud.register(arn, instance, true);
      return {};
    },
    // Deregistering a target that does not exist is not an error.
    async DeregisterTargets(query) {
      const arn = groupIn(query);
      for (const instance of idsIn(query).flatMap((id) => cloud.instances.get(id) ?? []))
        await cloud.register(arn, instance, false);
      return {};
    },
    // Each target group has one Network Load Balancer, of the same name.
    DescribeTargetGroups(query) {
      const named = query.list('TargetGroupArns.member');
      const arns = named.length > 0 ? named : [...cloud.targets.keys()];
      return {
        TargetGroups: arns.map((arn) => ({
          TargetGroupArn: arn,
          VpcId: NETWORK.vpc,
          LoadBalancerArns: [arn.replace(':targetgroup/', ':loadbalancer/net/')],
        })),
      };
    },
    DescribeTargetGroupAttributes(query) {
      groupIn(query);
      return {
        Attributes: [
          { Key: 'deregistration_delay.timeout_seconds', Value: cloud.balancer.deregistrationSeconds },
          { Key: 'load_balancing.cross_zone.enabled', Value: 'use_load_balancer_configuration' },
        ],
      };
    },
    DescribeLoadBalancerAttributes: () => ({
      Attributes: [{ Key: 'load_balancing.cross_zone.enabled', Value: cloud.balancer.isCrossZone }],
    }),
    // The model has no Classic Load Balancer.
    DescribeInstanceHealth() {
      throw new ServiceError('LoadBalancerNotFound', 'There is no ACTIVE Load Balancer of that name');
    },
    async DescribeTargetHealth(query) {
      const descriptions = cloud.shown.targets.read(groupIn(query)).map(async ({ id, transition }) => ({
        Target: { Id: id, Port: 6443 },
        TargetHealth: { State: transition || (await healthOf(id)) },
      }));
      return { TargetHealthDescriptions: await Promise.all(descriptions) };
    },
  };
}
