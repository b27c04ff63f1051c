import * as z from 'zod';
import { ClusterName, OwnSettings } from '../core/api/cluster-settings.ts';
import { Notification } from '../core/api/notifications.ts';
import { matching } from '../core/api/patterns.ts';
import { readInputFile } from './input/file.ts';

const Local = z.strictObject({
  kubeconfig: z.string().min(1).describe('A file, relative to clusters.yaml, that stands in for the secret'),
  nodeCommand: z
    .tuple([z.string()], z.string())
    .describe('Runs the words that follow it as root on a node. {address}, {instance} and {port} are filled in'),
  addresses: z
    .array(z.union([z.ipv4(), z.ipv6()], 'must be an IP address'))
    .default([])
    .describe("The nodes' internal addresses, for a cluster with no cloud under it"),
  cloudEndpoint: matching(/^http:\/\/127\.0\.0\.1:\d+$/, 'a loopback URL, such as http://127.0.0.1:4566')
    .optional()
    .describe("A stand-in for EC2, Auto Scaling and Elastic Load Balancing on this machine, such as the lab's"),
  uploadAddress: z
    .ipv4()
    .default('127.0.0.1')
    .describe('Where nodes send the etcd snapshot, in clear. On loopback, nodeCommand must forward {port} to here'),
});
export type Local = z.infer<typeof Local>;

const Label = matching(/^\w[\w./-]{0,62}$/, 'up to 63 letters, digits, dots, slashes, dashes and underscores');

export const Entry = z.strictObject({
  account: matching(/^\d{12}$/, 'an AWS account id of 12 digits').describe('The AWS account that the cluster is in'),
  region: matching(/^[a-z]{2,4}(-[a-z]+)+-\d$/, 'an AWS region, such as eu-west-1').describe(
    'The AWS region that the cluster is in',
  ),
  profile: z.string().min(1).optional().describe("The AWS profile with which the CLI reaches the cluster's account"),
  roleArn: matching(/^arn:[a-z-]+:iam::\d{12}:role\/[\w+=,.@/-]+$/, 'the ARN of an IAM role')
    .optional()
    .describe("A role in the cluster's account that the CLI assumes, with the credentials that it has"),
  labels: z.record(Label, Label).default({}).describe('What `replank fleet` and `replank status` select clusters by'),
  ...OwnSettings.shape,
  local: Local.optional().describe('How --local reaches the cluster. A deployment ignores it'),
});

const LOG_DAYS = [
  1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653,
];

const DeploymentOptions = z.strictObject({
  encryptionKeys: z
    .array(matching(/^arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key\/[a-z0-9-]+$/, 'the ARN of a KMS key, not of an alias'))
    .optional()
    .describe("The ARNs of your own KMS keys, one in each account and region. By default, keys of AWS's own"),
  permissionsBoundary: matching(/^([\w+=,.@-]+\/)*[\w+=,.@-]{1,128}$/, 'the name of a managed policy, not its ARN')
    .optional()
    .describe("The name of a managed policy in each account, which bounds all of replank's roles"),
  logRetentionDays: z
    .int()
    .refine((days) => LOG_DAYS.includes(days), `must be one of ${LOG_DAYS.join(', ')}`)
    .optional()
    .describe("How long the functions' logs are kept. By default, 365"),
  planOnly: z
    .boolean()
    .optional()
    .describe('Whether no role gets the right to change a cluster, so that only plans are possible'),
  tags: z
    .record(
      matching(
        /^(?!aws:|replank:)[\w.:/=+@-][\w .:/=+@-]{0,127}$/i,
        "a tag's key that begins with neither aws: nor replank:",
      ),
      matching(/^[\w .:/=+@-]{0,255}$/, 'up to 255 letters, digits, spaces and _.:/=+@-'),
    )
    .optional()
    .describe('Tags for every resource that takes them'),
  notifications: z.array(Notification).max(10).optional().describe('Where approvals, failures and successes are sent'),
});
export type DeploymentOptions = z.infer<typeof DeploymentOptions>;

export const isKeyIn = ({ account, region }: { account: string; region: string }, keyArn: string) =>
  keyArn.includes(`:${region}:${account}:`);

export const ClustersFile = z.strictObject(
  {
    deployment: DeploymentOptions.optional().describe('What holds for every stack. --local ignores it'),
    clusters: z
      .record(ClusterName, Entry, { error: 'must list the clusters, each under its name' })
      .refine((all) => Object.keys(all).length > 0, 'name at least one cluster')
      .describe('The clusters, each under a name of up to 40 lower-case letters, digits and dashes'),
  },
  { error: 'the file must have the key "clusters"' },
);

/** What `init` writes if it cannot find the account. It is enough for --local. */
export const PLACEHOLDER_ACCOUNT = '000000000000';

/** Each cluster has a real account and, with customer managed keys, each stack exactly one key. --local needs neither. */
const Deployable = ClustersFile.superRefine(({ deployment, clusters }, context) => {
  for (const [name, { account }] of Object.entries(clusters)) {
    const message = "is a placeholder; write the id of the cluster's AWS account";
    if (account === PLACEHOLDER_ACCOUNT)
      context.addIssue({ code: 'custom', path: ['clusters', name, 'account'], message });
  }
  if (!deployment?.encryptionKeys) return;
  const places = new Map(Object.values(clusters).map((each) => [`${each.account} in ${each.region}`, each]));
  for (const [name, place] of places) {
    const { length } = deployment.encryptionKeys.filter((arn) => isKeyIn(place, arn));
    const message = `must have one key of account ${name}, and has ${length || 'none'}`;
    if (length !== 1) context.addIssue({ code: 'custom', path: ['deployment', 'encryptionKeys'], message });
  }
});

export const defaultClustersFile = () => process.env.REPLANK_CLUSTERS || 'clusters.yaml';

function read(path: string, schema: typeof ClustersFile) {
  const remedy =
    'Run `replank init NAME` to make it, or name another file with REPLANK_CLUSTERS. For a cluster that you reach over ssh, add --ssh.';
  const { clusters, deployment } = readInputFile(path, schema, remedy);
  const entries = Object.entries(clusters).map(
    ([name, { account, region, profile, roleArn, labels, local, ...settings }]) => ({
      name,
      account,
      region,
      profile,
      ...(roleArn && { roleArn }),
      labels,
      local,
      settings,
      file: path,
    }),
  );
  return { entries, deployment };
}

/** The clusters that a file describes. Any mistake is reported with its line. */
export const readClustersFile = (path: string) => read(path, ClustersFile).entries;
export type ClusterEntry = ReturnType<typeof readClustersFile>[number];

/** The clusters and the `deployment` options, for the CDK app and for `connect`. */
export const readWholeFile = (path: string) => read(path, Deployable);
