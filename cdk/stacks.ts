import { type App, CfnOutput, Stack, Tags } from 'aws-cdk-lib';
import { ManagedPolicy } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { groupBy } from '../core/grouping.ts';
import { type ClusterEntry, type DeploymentOptions, isKeyIn } from './clusters-file.ts';
import { Replank } from './replank.ts';

const USER_POLICIES = {
  reader: 'grantRead',
  planner: 'grantPlan',
  operator: 'grantOperate',
  approver: 'grantApprove',
} as const;

function addStack(app: App, entries: [ClusterEntry, ...ClusterEntry[]], options: DeploymentOptions) {
  const env = { account: entries[0].account, region: entries[0].region };
  const stack = new Stack(app, `replank-${env.account}-${env.region}`, {
    stackName: 'replank',
    description: 'replank, which upgrades kubeadm clusters',
    env,
    // Indentation would take a quarter of CloudFormation's 1 MB limit for a template.
    suppressTemplateIndentation: true,
  });
  const keyArn = options.encryptionKeys?.find((arn) => isKeyIn(env, arn));
  const boundary = options.permissionsBoundary;
  const replank = new Replank(stack, 'Replank', {
    clusters: Object.fromEntries(entries.map(({ name, settings }) => [name, settings])),
    encryptionKey: keyArn ? Key.fromKeyArn(stack, 'Key', keyArn) : undefined,
    permissionsBoundary: boundary ? ManagedPolicy.fromManagedPolicyName(stack, 'Boundary', boundary) : undefined,
    logRetention: options.logRetentionDays,
    planOnly: options.planOnly,
    notifications: options.notifications,
  });
  for (const [key, value] of Object.entries(options.tags ?? {})) Tags.of(stack).add(key, value);
  // The policies are children of the construct, so that its cdk-nag exceptions cover them. IAM names are global.
  for (const [who, grant] of Object.entries(USER_POLICIES))
    replank[grant](new ManagedPolicy(replank, who, { managedPolicyName: `replank-${who}-${env.region}` }));
  new CfnOutput(stack, 'Topic', { value: replank.topic.topicArn, description: 'Subscribe whoever is on call' });
  return stack;
}

/** One stack, named replank, for each account and region that has a cluster. */
export function addStacks(app: App, entries: ClusterEntry[], options: DeploymentOptions = {}) {
  const places = groupBy(entries, ({ account, region }) => [`${account}-${region}`]);
  return [...places.values()].map((clusters) => addStack(app, clusters, options));
}
