import { AutoScaling, type AutoScalingGroup, paginateDescribeAutoScalingGroups } from '@aws-sdk/client-auto-scaling';
import { CloudWatch } from '@aws-sdk/client-cloudwatch';
import { EC2 } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancingV2 } from '@aws-sdk/client-elastic-load-balancing-v2';
import { CLOUD_PORT, TARGET_GROUP } from '../layout.ts';
import { tunnelTo } from './tunnel.ts';

/** The lab's cloud, through the SDK. */
export async function connectCloud() {
  const config = { endpoint: `http://127.0.0.1:${await tunnelTo('127.0.0.1', CLOUD_PORT)}` };
  const autoScaling = new AutoScaling(config);
  return {
    autoScaling,
    setAlarm: (AlarmName: string, StateValue: 'OK' | 'ALARM') =>
      new CloudWatch(config).setAlarmState({ AlarmName, StateValue, StateReason: 'a test' }),
    async group(name: string) {
      let group: AutoScalingGroup | undefined;
      for await (const page of paginateDescribeAutoScalingGroups(
        { client: autoScaling },
        { AutoScalingGroupNames: [name] },
      ))
        group ??= page.AutoScalingGroups?.[0];
      const { LaunchTemplateId, Version = '' } = group?.LaunchTemplate ?? {};
      const template = await new EC2(config).describeLaunchTemplateVersions({
        LaunchTemplateId,
        Versions: [Version],
      });
      return {
        size: [group?.MinSize, group?.DesiredCapacity, group?.MaxSize],
        ami: template.LaunchTemplateVersions?.[0]?.LaunchTemplateData?.ImageId,
        version: Version,
        suspended: group?.SuspendedProcesses?.map(({ ProcessName }) => ProcessName).sort(),
        instances: group?.Instances?.map(({ InstanceId }) => InstanceId).sort(),
      };
    },
    async targetStates() {
      const described = await new ElasticLoadBalancingV2(config).describeTargetHealth({ TargetGroupArn: TARGET_GROUP });
      return described.TargetHealthDescriptions?.map(({ TargetHealth }) => TargetHealth?.State);
    },
  };
}
