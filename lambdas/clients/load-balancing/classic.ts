import { DescribeInstanceHealthCommand, ElasticLoadBalancingClient } from '@aws-sdk/client-elastic-load-balancing';
import { CLIENT } from '../aws/client.ts';

const loadBalancing = new ElasticLoadBalancingClient(CLIENT);

/** The ids of the instances that a Classic Load Balancer holds healthy. */
export async function inServiceAt(LoadBalancerName: string) {
  const { InstanceStates = [] } = await loadBalancing.send(new DescribeInstanceHealthCommand({ LoadBalancerName }));
  return InstanceStates.flatMap(({ InstanceId, State }) => (State === 'InService' && InstanceId) || []);
}
