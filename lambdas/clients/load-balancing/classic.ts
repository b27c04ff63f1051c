import { DescribeInstanceHealthCommand, ElasticLoadBalancingClient } from '@aws-sdk/client-elastic-load-balancing';
import { CLIENT_CONFIG } from '../aws/client.ts';

const loadBalancing = new ElasticLoadBalancingClient(CLIENT_CONFIG);

/** The ids of the instances that a Classic Load Balancer reports as InService. */
export async function inServiceInstancesOf(LoadBalancerName: string) {
  const { InstanceStates = [] } = await loadBalancing.send(new DescribeInstanceHealthCommand({ LoadBalancerName }));
  return InstanceStates.flatMap(({ InstanceId, State }) => (State === 'InService' && InstanceId) || []);
}
