import { createHash } from 'node:crypto';
import { difference, union } from 'es-toolkit';
import * as z from 'zod';
import { EtcdImageTag, WantedVersion } from '../policy/version.ts';
import { ClusterName, FailurePolicy } from './cluster-settings.ts';
import { ConfigurationChange, ENCRYPTED_VALUE } from './configuration-change.ts';
import { matching } from './patterns.ts';
import { RequestedLaunchSource } from './pool.ts';

export const RequestId = z.string().min(1).max(256);
export const RunId = matching(/^[0-9a-f]{16}$/, 'an id of 16 hex digits');

export const EventVersion = z
  .literal(1, {
    error: ({ input }) =>
      `this deployment reads version 1, and not ${JSON.stringify(input)}. Send that, or upgrade replank`,
  })
  .describe('The version of this format')
  .optional();

/** SSM allows 64 KB for a script and its parameters, and the configuration is passed as a parameter. */
const LARGEST_CONFIGURATION = 12_000;

const EditedComponent = matching(
  /^([a-z0-9.-]{1,253}\/)?(etcd|kube-apiserver|kube-controller-manager|kube-scheduler|kubelet)$/,
  'a component, such as kube-apiserver, or one on a node, such as cp1/kube-apiserver',
);
const FindingId = matching(/^[a-z][a-z-]{0,59}:[^\p{Cc}*]{1,600}$/u, 'the id of one finding, as CODE:SUBJECT');

/** The changes that a request asks for. A request file has this form. */
export const Intent = z.strictObject({
  to: WantedVersion.describe(
    'The Kubernetes version. A minor alone means its newest patch, and "patch" means the newest patch of the cluster\'s current minor',
  ).optional(),
  etcdImageTag: EtcdImageTag.describe("Overrides the tag in the cluster's settings, and kubeadm's default").optional(),
  reversible: z
    .boolean()
    .describe('Run the new minor while it emulates the old minor, and park until a commit or a rollback')
    .optional(),
  configuration: ConfigurationChange.refine(
    // An encrypted value is left out of the count, since it was counted before replank encrypted it.
    (change) =>
      JSON.stringify(change, (_, value) => (typeof value === 'string' && ENCRYPTED_VALUE.test(value) ? '' : value))
        .length <= LARGEST_CONFIGURATION,
    `must be under ${LARGEST_CONFIGURATION} characters; make the change in parts`,
  )
    .describe("Changes to kubeadm's ClusterConfiguration. The cluster must have allowConfigurationChanges")
    .optional(),
  pools: z
    .record(ClusterName, RequestedLaunchSource)
    .describe(
      'By pool: the AMI or launch template version for new instances. Nodes with another AMI are replaced, whatever their version',
    )
    .optional(),
  keep: z
    .array(EditedComponent)
    .max(1000)
    .describe("Hand edits that become part of kubeadm's configuration")
    .optional(),
  drop: z.array(EditedComponent).max(1000).describe('Hand edits that may be lost').optional(),
  override: z.array(FindingId).max(1000).describe('The ids of the blockers to override').optional(),
  ignoreWindows: z.boolean().describe('Run outside maintenance windows, and during a freeze').optional(),
});
export type Intent = z.infer<typeof Intent>;

/** What a resume may add to a run's intent, since a resume plans again and may have new findings. */
export const ResumeOptions = Intent.pick({ keep: true, drop: true, override: true, ignoreWindows: true });
export type ResumeOptions = z.infer<typeof ResumeOptions>;

/** Adds a resume's options to an intent. For each hand edit, the later choice of keep or drop wins. */
export function withResumeOptions(intent: Intent, options: ResumeOptions): Intent {
  const { keep = [], drop = [], override = [], ...rest } = options;
  return {
    ...intent,
    ...rest,
    keep: union(difference(intent.keep ?? [], drop), keep),
    drop: union(difference(intent.drop ?? [], keep), drop),
    override: union(intent.override ?? [], override),
  };
}

const INTENT_KEYS = Intent.keyof().options;

/** The input of an execution, and the detail of an "Upgrade Requested" event. */
export const UpgradeRequest = z
  .strictObject({
    version: EventVersion,
    cluster: ClusterName,
    kind: z
      .enum(['upgrade', 'backup'])
      .describe('A backup takes a snapshot of etcd, and changes nothing. By default, upgrade')
      .optional(),
    ...Intent.shape,
    plan: RunId.describe('The id of a plan to apply. Nothing is changed if that plan is stale').optional(),
    onFailure: FailurePolicy.describe("Overrides the cluster's setting").optional(),
    planOnly: z.boolean().describe('Plan, and change nothing').optional(),
    diagnoseOnly: z.boolean().describe('See whether replank can reach the cluster, and change nothing').optional(),
    id: RequestId.describe(
      "Requests for one cluster with the same id start one run. By default, the event's id",
    ).optional(),
  })
  .superRefine((request, context) => {
    const refuse = (key: string, message: string) => context.addIssue({ code: 'custom', path: [key], message });
    if (request.kind === 'backup') {
      const others = Object.keys(request).filter((key) => !['version', 'cluster', 'kind', 'id'].includes(key));
      for (const key of others) refuse(key, 'a backup does not take this; leave it out');
      return;
    }
    const given = INTENT_KEYS.filter((key) => request[key] !== undefined);
    const isEmpty = !request.to && !request.configuration && !request.etcdImageTag && !request.keep && !request.drop;
    if (request.plan) for (const key of given) refuse(key, 'the plan has settled this; leave it out, or plan again');
    else if (isEmpty && !request.diagnoseOnly)
      refuse('to', 'missing; give a version such as v1.34.3, a configuration, or a plan');
    if (request.reversible && !request.to && !request.plan && !isEmpty)
      refuse('to', 'missing; a reversible upgrade needs a target minor');
    if (request.pools && !request.to && !request.plan)
      refuse('to', 'missing; give the version that the new instances have');
    const both = request.keep?.find((each) => request.drop?.includes(each));
    if (both) refuse('drop', `${both} is to be kept too; choose one`);
  });
export type UpgradeRequest = z.infer<typeof UpgradeRequest>;

export const intentOf = (request: UpgradeRequest): Intent =>
  Object.fromEntries(INTENT_KEYS.flatMap((key) => (request[key] === undefined ? [] : [[key, request[key]]])));

/** The kind of run that a request starts. */
export function kindOf({ kind = 'upgrade', planOnly, diagnoseOnly }: UpgradeRequest) {
  if (diagnoseOnly) return 'diagnose';
  return planOnly ? 'plan' : kind;
}

export const UPGRADE_REQUESTED = 'Upgrade Requested';

export const UpgradeRequestedEvent = z.object({
  id: RequestId,
  'detail-type': z.literal(UPGRADE_REQUESTED),
  detail: UpgradeRequest,
});
export type UpgradeRequestedEvent = z.infer<typeof UpgradeRequestedEvent>;

/** The input of an execution that continues a run. The table, not this input, decides whether the run continues. */
export const Continuation = z.strictObject({ cluster: ClusterName, continueRun: z.string().min(1).max(64) });
export type Continuation = z.infer<typeof Continuation>;

/** The id is derived, so that the sender of a request can work out which run the request starts. */
export const runIdOf = (cluster: string, requestId: string) =>
  createHash('sha256').update(`${cluster}\n${requestId}`).digest('hex').slice(0, 16);
