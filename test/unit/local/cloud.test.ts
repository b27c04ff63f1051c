import { createServer } from 'node:http';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { EC2 } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancingV2 } from '@aws-sdk/client-elastic-load-balancing-v2';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Cloud } from '../../../local/cloud/cloud.ts';
import { serveCloud } from '../../../local/cloud/serve.ts';
import { onLoopback } from '../loopback.ts';

const GROUP = { AutoScalingGroupName: 'nodes' };
const TargetGroupArn = 'arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/api/0';

/** A full group of two, i-1 and i-2, behind a load balancer, on machines that boot at once and are their own address. */
async function twoNodes() {
  const machines = new Map([
    ['i-1', 'ami-old'],
    ['i-2', 'ami-old'],
  ]);
  const routed = new Set(machines.keys());
  const unhealthy = new Set<string>();
  let launched = machines.size;
  const cloud = new Cloud({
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
  });
  const instances = [...machines.keys()].map((id) => ({ id, address: id, launchedAt: '2025-01-01T00:00:00Z' }));
  cloud.createGroup({
    name: 'nodes',
    imageId: 'ami-old',
    tags: { team: 'a&b' },
    targetGroups: [TargetGroupArn],
    instances,
  });

  const { url: endpoint, close } = await onLoopback(createServer(serveCloud(cloud)));
  onTestFinished(close);
  const scaling = new AutoScaling({ endpoint });
  const ec2 = new EC2({ endpoint });
  const group = async () =>
    (await scaling.describeAutoScalingGroups({ AutoScalingGroupNames: ['nodes'] })).AutoScalingGroups?.[0];
  const LaunchTemplateId = (await group())?.LaunchTemplate?.LaunchTemplateId;
  return {
    ...{ machines, routed, unhealthy, scaling, ec2, group, balancer: new ElasticLoadBalancingV2({ endpoint }) },
    async launch(ImageId: string, ClientToken: string) {
      const { LaunchTemplateVersion: created } = await ec2.createLaunchTemplateVersion({
        ...{ LaunchTemplateId, ClientToken },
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

describe('launching', () => {
  it('boots one machine for a client token, however often it is asked', async () => {
    const { launch, machines, ec2 } = await twoNodes();
    await launch('ami-new', 'once');
    await launch('ami-new', 'once');
    expect([...machines].slice(2)).toEqual([['i-3', 'ami-new']]);
    expect(await ec2.describeInstances({ Filters: [{ Name: 'client-token', Values: ['once'] }] })).toMatchObject({
      Reservations: [{ Instances: [{ InstanceId: 'i-3', ImageId: 'ami-new', State: { Name: 'running' } }] }],
    });
  });

  it("fails with EC2's error for an AMI that does not exist", async () => {
    await expect((await twoNodes()).launch('ami-absent', 'once')).rejects.toMatchObject({
      name: 'InvalidAMIID.NotFound',
    });
  });
});

describe('a group', () => {
  it('takes in an instance only within its maximum, and then counts, tags and registers it', async () => {
    const { launch, scaling, ec2, group, routed } = await twoNodes();
    await launch('ami-new', 'once');
    const attach = () => scaling.attachInstances({ ...GROUP, InstanceIds: ['i-3'] });
    await expect(attach()).rejects.toMatchObject({ name: 'ValidationError' });
    await scaling.updateAutoScalingGroup({ ...GROUP, MaxSize: 3 });
    await attach();

    expect(await group()).toMatchObject({ DesiredCapacity: 3 });
    expect(routed).toContain('i-3');
    const { Reservations } = await ec2.describeInstances({ Filters: [{ Name: 'instance-id', Values: ['i-3'] }] });
    expect(Reservations?.[0]?.Instances?.[0]?.Tags).toEqual([
      { Key: 'team', Value: 'a&b' },
      { Key: 'aws:autoscaling:groupName', Value: 'nodes' },
    ]);
  });

  it('shrinks by a terminated instance only on request and within its minimum, and else replaces it', async () => {
    const { scaling, settled } = await twoNodes();
    const terminate = (InstanceId: string, ShouldDecrementDesiredCapacity: boolean) =>
      scaling.terminateInstanceInAutoScalingGroup({ InstanceId, ShouldDecrementDesiredCapacity });
    await expect(terminate('i-1', true)).rejects.toThrow('must be between 2 and 2');
    await terminate('i-1', false);
    expect(await settled()).toEqual(['i-2', 'i-3']);
    await scaling.updateAutoScalingGroup({ ...GROUP, MinSize: 1 });
    await terminate('i-2', true);
    expect(await settled()).toEqual(['i-3']);
  });

  it('terminates an instance when its maximum is lowered below its size', async () => {
    const { scaling, settled } = await twoNodes();
    await scaling.updateAutoScalingGroup({ ...GROUP, MinSize: 1, MaxSize: 1 });
    expect(await settled()).toHaveLength(1);
  });

  it('resumes the processes that are named, or all if none is', async () => {
    const { scaling, group } = await twoNodes();
    await scaling.suspendProcesses({ ...GROUP, ScalingProcesses: ['AZRebalance', 'Launch'] });
    await scaling.resumeProcesses({ ...GROUP, ScalingProcesses: ['Launch'] });
    expect((await group())?.SuspendedProcesses).toEqual([{ ProcessName: 'AZRebalance' }]);
    await scaling.resumeProcesses(GROUP);
    expect((await group())?.SuspendedProcesses).toEqual([]);
  });
});

describe('health checks', () => {
  it('replace a machine that has died', async () => {
    const { machines, settled } = await twoNodes();
    machines.delete('i-2');
    expect(await settled()).toEqual(['i-1', 'i-3']);
  });

  it("replace an instance that fails the load balancer's check only if they are of type ELB", async () => {
    const { scaling, balancer, unhealthy, settled } = await twoNodes();
    unhealthy.add('i-1');
    expect((await balancer.describeTargetHealth({ TargetGroupArn })).TargetHealthDescriptions).toMatchObject([
      { Target: { Id: 'i-1' }, TargetHealth: { State: 'unhealthy' } },
      { Target: { Id: 'i-2' }, TargetHealth: { State: 'healthy' } },
    ]);
    expect(await settled()).toEqual(['i-1', 'i-2']);
    await scaling.updateAutoScalingGroup({ ...GROUP, HealthCheckType: 'ELB' });
    expect(await settled()).toEqual(['i-2', 'i-3']);
  });

  it.each(['HealthCheck', 'ReplaceUnhealthy'])(
    'spare a deregistered instance only while %s is suspended',
    async (name) => {
      const { scaling, balancer, routed, settled } = await twoNodes();
      await scaling.updateAutoScalingGroup({ ...GROUP, HealthCheckType: 'ELB' });
      await scaling.suspendProcesses({ ...GROUP, ScalingProcesses: [name] });
      await balancer.deregisterTargets({ TargetGroupArn, Targets: [{ Id: 'i-1' }] });
      expect([...routed]).toEqual(['i-2']);
      expect(await settled()).toEqual(['i-1', 'i-2']);
      await scaling.resumeProcesses({ ...GROUP, ScalingProcesses: [name] });
      expect(await settled()).toEqual(['i-2', 'i-3']);
    },
  );
});
