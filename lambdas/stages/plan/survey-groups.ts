import { DescribeInstanceRefreshesCommand } from '@aws-sdk/client-auto-scaling';
import { DescribeImagesCommand } from '@aws-sdk/client-ec2';
import { autoScaling, findGroup } from '../../instances/groups.ts';
import { ec2 } from '../../instances/instances.ts';
import { templateOf } from '../../instances/templates.ts';
import type { ClusterSettings } from '../../model/cluster.ts';

const REFRESH_OVER = ['Successful', 'Failed', 'Cancelled', 'RollbackFailed', 'RollbackSuccessful'];

async function surveyGroup(name: string) {
  const group = await findGroup(name);
  if (!group) return [];
  // The newest comes first, and only one can be under way.
  const { InstanceRefreshes: [latest] = [] } = await autoScaling.send(
    new DescribeInstanceRefreshesCommand({ AutoScalingGroupName: name, MaxRecords: 1 }),
  );
  return [{ ...group, refreshing: latest !== undefined && !REFRESH_OVER.includes(latest.Status ?? '') }];
}

async function isAvailable(ami: string) {
  const { Images = [] } = await ec2.send(
    new DescribeImagesCommand({ Filters: [{ Name: 'image-id', Values: [ami] }], IncludeDeprecated: true }),
  );
  return Images.some(({ State }) => State === 'available');
}

/** The Auto Scaling groups that hold the cluster's nodes or are named by its pools, and each pool's AMIs. */
export async function surveyGroups(holding: string[], settings: ClusterSettings, to: string) {
  const names = new Set([...holding, ...Object.values(settings.pools).map((pool) => pool.autoScalingGroup)]);
  const groups = (await Promise.all([...names].map(surveyGroup))).flat();
  const pools = Object.entries(settings.pools).map(async ([name, { autoScalingGroup: groupName, amis }]) => {
    const group = groups.find((each) => each.name === groupName);
    const ami = amis[to];
    const currentAmi = group?.template && (await templateOf(group)).data.ImageId;
    return { name, groupName, group, ami, currentAmi, amiAvailable: ami !== undefined && (await isAvailable(ami)) };
  });
  return { groups, pools: await Promise.all(pools) };
}
