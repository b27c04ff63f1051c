import { createServer } from 'node:http';
import { AutoScaling, paginateDescribeAutoScalingGroups } from '@aws-sdk/client-auto-scaling';
import { EC2 } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancingV2 } from '@aws-sdk/client-elastic-load-balancing-v2';
import { onTestFinished } from 'vitest';
import { itemsOf } from '../../../lambdas/clients/aws/paging.ts';
import { Cloud } from '../../../local/cloud/cloud.ts';
import { serveCloud } from '../../../local/cloud/serve.ts';
import { onLoopback } from '../loopback.ts';

export const GROUP = { AutoScalingGroupName: 'nodes' };
export const TargetGroupArn = 'arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/api/0';

/**
 * A full group of two, i-1 and i-2, behind a load balancer, on machines that boot at once and are their own address.
 * With `lags` its clock stands still but for `skip`.
 */
export async function twoNodes({ lags = false, tags = { team: 'a&b' } as Record<string, string> } = {}) {
  const machines = new Map([
    ['i-1', 'ami-old'],
    ['i-2', 'ami-old'],
  ]);
  const routed = new Set(machines.keys());
  const unhealthy = new Set<string>();
  let launched = machines.size;
  let now = Date.now();
  const cloud = new Cloud(
    {
      images: ['ami-old', 'ami-new'],
      launch(imageId) {
        const id = `i-${++launched}`;
        machines.set(id, imageId);
        return { id, address: id, booted: Promise.resolve() };
      },
      terminate: async (id) => void machines.delete(id),
      isRunning: async (id) => machines.has(id),
      route: async (address, registered) => void routed[registered ? 'add' : 'delete'](address),
      passesHealthCheck: async (address) => !unhealthy.has(address),
    },
    lags ? () => now : undefined,
  );
  const instances = [...machines.keys()].map((id) => ({ id, address: id, launchedAt: '2025-01-01T00:00:00Z' }));
  cloud.createGroup({ name: 'nodes', imageId: 'ami-old', tags, targetGroups: [TargetGroupArn], instances });

  const { url: endpoint, close } = await onLoopback(createServer(serveCloud(cloud)));
  onTestFinished(close);
  const scaling = new AutoScaling({ endpoint });
  const ec2 = new EC2({ endpoint });
  const groups = () => paginateDescribeAutoScalingGroups({ client: scaling }, { AutoScalingGroupNames: ['nodes'] });
  const LaunchTemplateId = cloud.group('nodes').template.id;
  return {
    cloud,
    machines,
    routed,
    unhealthy,
    scaling,
    ec2,
    LaunchTemplateId,
    balancer: new ElasticLoadBalancingV2({ endpoint }),
    group: async () => (await itemsOf(groups(), (page) => page.AutoScalingGroups))[0],
    skip(seconds: number) {
      now += seconds * 1000;
    },
    async launch(ImageId: string, ClientToken: string) {
      const { LaunchTemplateVersion: created } = await ec2.createLaunchTemplateVersion({
        LaunchTemplateId,
        ClientToken,
        LaunchTemplateData: { ImageId },
      });
      const LaunchTemplate = { LaunchTemplateId, Version: String(created?.VersionNumber) };
      return (await ec2.runInstances({ LaunchTemplate, ClientToken, MinCount: 1, MaxCount: 1 })).Instances?.[0];
    },
    /** The machines that there are once Auto Scaling has had time to act. */
    async settled() {
      for (let round = 0; round < 6; round++) await cloud.reconcile();
      return [...machines.keys()];
    },
  };
}
