import { CloudWatchClient, DescribeAlarmsCommand } from '@aws-sdk/client-cloudwatch';
import {
  CreateLaunchTemplateVersionCommand,
  DeleteLaunchTemplateVersionsCommand,
  DescribeLaunchTemplatesCommand,
  DescribeLaunchTemplateVersionsCommand,
  RunInstancesCommand,
} from '@aws-sdk/client-ec2';
import type { Attempt, Launch } from '../../../core/api/role-check.ts';
import { CLIENT_CONFIG } from '../../clients/aws/client.ts';
import { describeAmi } from '../../clients/ec2/amis.ts';
import { getGroup } from '../../clients/ec2/groups.ts';
import { ec2, findInstance } from '../../clients/ec2/instances.ts';
import { launchRequest } from '../../clients/ec2/launch-request.ts';
import { templateOf } from '../../clients/ec2/templates.ts';
import {
  attempt,
  attemptEach,
  DRY_RUN_PASSED,
  NO_SUCH_NAME,
  NONEXISTENT_INSTANCE,
  type PermissionCheck,
} from './attempt.ts';

const cloudWatch = new CloudWatchClient(CLIENT_CONFIG);

const DryRun = true;

async function launchAsDryRun({ group: name, like, newImage, version }: Launch) {
  const group = await getGroup(name);
  const template = await templateOf(
    version && group.template ? { ...group, template: { ...group.template, version } } : group,
  );
  await ec2.send(
    new RunInstancesCommand({ ...launchRequest(like, group, template, 0, NO_SUCH_NAME), ...newImage, DryRun }),
  );
}

/** The dry run also tests ec2:CreateTags and iam:PassRole. EC2's message names the action that was denied. */
export async function tryLaunch(launch: Launch): Promise<Attempt> {
  const resource = `the launch template of ${launch.group}`;
  const tried = await attempt('ec2:RunInstances', resource, launchAsDryRun(launch), DRY_RUN_PASSED);
  return launch.surge || tried.isDenied || tried.isTransient ? tried : { ...tried, error: undefined };
}

/** Tries a call on the launch template of each Auto Scaling group whose nodes are replaced. */
const onTemplates =
  (action: string, call: (LaunchTemplateId: string | undefined) => Promise<unknown>): PermissionCheck =>
  ({ launches }) =>
    attemptEach(launches, ({ group }) => {
      const calling = getGroup(group).then(({ template }) => call(template?.id));
      return attempt(action, `the launch template of ${group}`, calling, DRY_RUN_PASSED);
    });

const tryCreatingVersions = onTemplates('ec2:CreateLaunchTemplateVersion', (LaunchTemplateId) =>
  ec2.send(
    new CreateLaunchTemplateVersionCommand({
      LaunchTemplateId,
      SourceVersion: '$Default',
      LaunchTemplateData: { EbsOptimized: true },
      DryRun,
    }),
  ),
);
const tryDeletingVersions = onTemplates('ec2:DeleteLaunchTemplateVersions', (LaunchTemplateId) =>
  ec2.send(new DeleteLaunchTemplateVersionsCommand({ LaunchTemplateId, Versions: ['9999'], DryRun })),
);

export const EC2_CHECKS = {
  readInstances: () => attempt('ec2:DescribeInstances', '*', findInstance(NONEXISTENT_INSTANCE)),
  readImages: () => attempt('ec2:DescribeImages', '*', describeAmi('ami-00000000000000000')),
  readTemplates: onTemplates('ec2:DescribeLaunchTemplateVersions', (LaunchTemplateId) =>
    ec2.send(new DescribeLaunchTemplateVersionsCommand({ LaunchTemplateId, DryRun })),
  ),
  readTemplateTags: () =>
    attempt('ec2:DescribeLaunchTemplates', '*', ec2.send(new DescribeLaunchTemplatesCommand({ MaxResults: 1 }))),
  changeTemplates: (resources, grants) =>
    attemptEach([tryCreatingVersions, tryDeletingVersions], (check) => check(resources, grants)),
  launch: ({ launches }) => attemptEach(launches, tryLaunch),
  readAlarms: () =>
    attempt(
      'cloudwatch:DescribeAlarms',
      '*',
      cloudWatch.send(new DescribeAlarmsCommand({ AlarmNames: [NO_SUCH_NAME] })),
    ),
} satisfies Record<string, PermissionCheck>;
