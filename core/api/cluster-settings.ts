import * as z from 'zod';
import { Duration } from '../duration.ts';
import { EtcdImageTag, KubernetesVersion, WantedVersion } from '../policy/version.ts';
import { Hooks } from './hooks.ts';
import { CronExpression, Maintenance, TimeZone } from './maintenance.ts';
import { StandingOverride } from './overrides.ts';
import { matching, TargetGroups } from './patterns.ts';
import { ControlPlaneSettings, Pool } from './pool.ts';
import { RelaySettings } from './relay.ts';

const name = matching(/^[a-z0-9][a-z0-9-]{0,39}$/, 'a name of up to 40 lower-case letters, digits and dashes');
export const ClusterName = name;

/** The longest that a step waits with an execution running. */
export const MAX_WAIT_SECONDS = 3600;

const seconds = (byDefault: number, max = MAX_WAIT_SECONDS) => z.int().min(10).max(max).default(byDefault);

export const ImageRepository = matching(
  /^[a-z0-9][a-z0-9._:/-]{0,199}$/,
  'an image repository, such as registry.k8s.io',
);

/** After a control-plane failure, `roll-back` restores every node and `park` only the failing node. */
export const FailurePolicy = z.enum(['roll-back', 'park']);
export type FailurePolicy = z.infer<typeof FailurePolicy>;

const Gates = z.strictObject({
  alarms: z
    .array(z.string().min(1).max(255))
    .max(100)
    .default([])
    .describe('The names of CloudWatch alarms. The run stops if any of them fires'),
  workloads: z
    .array(
      matching(
        /^[a-z0-9-]+\/(deployment|statefulset|daemonset)\/[a-z0-9.-]+$/,
        'NAMESPACE/KIND/NAME, such as shop/deployment/checkout',
      ),
    )
    .default([])
    .describe('Deployments, StatefulSets and DaemonSets that must be available, each as NAMESPACE/KIND/NAME'),
  soakSeconds: z
    .int()
    .min(0)
    .max(3600)
    .default(0)
    .describe("How long the gates must stay healthy after the first control-plane node, and after each pool's canary"),
});

const BackupSchedule = z.strictObject({
  cron: CronExpression.describe('When to take a backup'),
  timeZone: TimeZone.default('UTC'),
});

const Channel = z.strictObject({
  to: WantedVersion.describe(
    "The version to request each time: patch, for the newest patch of the cluster's current minor, or a minor",
  ),
  cron: CronExpression.describe('When to request the upgrade'),
  timeZone: TimeZone.default('UTC'),
});

/** A cluster's settings. They are fixed at deploy time, and no request can change them. */
export const ClusterSettings = z.strictObject({
  kubeconfigSecret: matching(/^[\w/+=.@-]+$/, 'the name of a secret in Secrets Manager').describe(
    'The name of the secret in Secrets Manager that holds the kubeconfig',
  ),
  relay: RelaySettings.optional().describe(
    "For a private endpoint: a Lambda function in the cluster's VPC that forwards replank's API requests",
  ),
  uid: matching(/^[0-9a-f-]{36}$/, 'the UID of the namespace kube-system')
    .optional()
    .describe('The UID of the namespace kube-system. By default, the UID that replank first saw'),
  binaries: matching(
    /^https?:\/\/(?=.*\{version\})(?=.*\{name\})([\w.~:/@%+=-]|\{(version|arch|name)\})+$/,
    'an http(s) URL with {version}, {name} and perhaps {arch} in it',
  )
    .default('https://dl.k8s.io/release/{version}/bin/linux/{arch}/{name}')
    .describe('Where nodes download kubeadm, kubelet and kubectl. Each has its checksum at the same URL plus .sha256'),
  targetGroups: TargetGroups.describe('The ARNs of the target groups in front of the API servers'),
  leaveBalancerBy: z
    .enum(['forwarding', 'deregistering', 'health-checks'])
    .default('forwarding')
    .describe(
      'How clients are kept from an API server that restarts. With forwarding its node stays registered and passes connections to another node, or is deregistered if it cannot. Deregistering takes minutes each way',
    ),
  etcdImageTags: z
    .record(KubernetesVersion, EtcdImageTag)
    .default({})
    .describe("The etcd image tag for each Kubernetes version, to use instead of kubeadm's default"),
  etcdPatchImageTags: z
    .array(EtcdImageTag)
    .default([])
    .describe("The etcd patch releases to install before etcd's next minor, if the registry lacks the default tags"),
  pools: z.record(name, Pool).default({}).describe('The pools of workers, and how each pool is upgraded'),
  controlPlane: ControlPlaneSettings.prefault({}).describe('How control-plane nodes are upgraded'),
  gates: Gates.prefault({}).describe(
    'What must be healthy before the next node is upgraded, besides the Nodes and kube-system',
  ),
  surgeSingleReplicas: z
    .boolean()
    .default(false)
    .describe(
      'Whether a drain may scale a one-replica Deployment to two, so that its PodDisruptionBudget allows the eviction',
    ),
  patchesDirectory: matching(/^(\/[\w.-]+)+\/?$/, 'an absolute path')
    .optional()
    .describe(
      'The directory of kubeadm patches. If set, every node must have it. By default, /etc/kubernetes/patches on nodes that have it',
    ),
  rehearse: z
    .boolean()
    .optional()
    .describe("Whether the target is first started on a copy of the cluster's data. By default it is"),
  allowConfigurationChanges: z
    .boolean()
    .default(false)
    .describe('Whether a request may include a configuration, which is as powerful as root on the control plane'),
  imageRepositories: z
    .array(ImageRepository)
    .default([])
    .describe("The image repositories that a request's configuration may choose from"),
  approval: z
    .strictObject({
      required: z
        .boolean()
        .default(false)
        .describe('Whether a run waits for `replank approve` before it changes anything'),
      validFor: Duration.default('3d').describe(
        'How long an unused approval stays valid, once a maintenance window is open',
      ),
    })
    .prefault({})
    .describe('Whether a plan has to be approved'),
  maintenance: Maintenance.optional().describe('When the cluster may be changed. By default, at any time'),
  channel: Channel.optional().describe('An upgrade that is requested on a schedule'),
  hooks: Hooks.optional().describe('Lambda functions and SSM documents that a run calls, in this order'),
  overrides: z
    .array(StandingOverride)
    .max(50)
    .optional()
    .describe('Blockers that every run may override, each with a reason and a last day'),
  backupSchedule: BackupSchedule.optional().describe(
    'When etcd is backed up. By default, only on request and by a run',
  ),
  onFailure: FailurePolicy.default('roll-back').describe(
    'After a failure in the control plane, roll back every node (roll-back) or only the failing node (park)',
  ),
  backupRetentionDays: z
    .int()
    .min(1)
    .max(3650)
    .default(30)
    .describe('How long snapshots stay in S3, and backups on nodes'),
  timeouts: z
    .strictObject({
      componentSeconds: seconds(240).describe('For a swapped component to become healthy'),
      drainSeconds: seconds(900, 7 * 86_400).describe(
        "For one node to be drained. Beyond an hour, a worker's drain waits with the run parked",
      ),
      healthSeconds: seconds(300).describe('For Nodes, kube-system and the named workloads to be healthy again'),
      joinSeconds: seconds(900).describe("For a new instance or kubelet to be Ready, and for an add-on's next pod"),
    })
    .prefault({})
    .describe('How long replank waits'),
  /** Copied from the deployment. */
  planOnly: z.boolean().optional(),
});
export type ClusterSettings = z.infer<typeof ClusterSettings>;

/** The settings that a cluster's entry can have. */
export const OwnSettings = ClusterSettings.omit({ planOnly: true });

/** The timeout of a drain for which a run cannot park: that of a control-plane node, and any drain in a rollback. */
export const shortDrainSecondsOf = ({ timeouts }: ClusterSettings) => Math.min(timeouts.drainSeconds, MAX_WAIT_SECONDS);

/** Parameter Store holds each cluster's settings, and tells the CLI where the deployment is. */
export const CLUSTER_PARAMETERS = '/replank/clusters/';
export const DEPLOYMENT_PARAMETER = '/replank/deployment';
export const Deployment = z.object({
  account: z.string(),
  table: z.string(),
  queueUrl: z.string(),
  /** Absent unless some cluster needs approval. */
  approvalUrl: z.string().optional(),
  /** Absent unless somebody has a grant for plans only, or for named clusters. */
  grantsBus: z.string().optional(),
});
export type Deployment = z.infer<typeof Deployment>;
