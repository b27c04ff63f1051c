/** What a request asks to be changed. */

import { difference, union } from 'es-toolkit';
import * as z from 'zod';
import { EtcdImageTag, WantedVersion } from '../policy/version.ts';
import { ClusterName } from './cluster-settings.ts';
import { ConfigurationChange, ENCRYPTED_VALUE } from './configuration-change.ts';
import { FindingId } from './overrides.ts';
import { matching } from './patterns.ts';
import { RequestedLaunchSource } from './pool.ts';

/** SSM allows 64 KB for a script and its parameters, and the configuration is passed as a parameter. */
const LARGEST_CONFIGURATION = 12_000;

const EditedComponent = matching(
  /^([a-z0-9.-]{1,253}\/)?(etcd|kube-apiserver|kube-controller-manager|kube-scheduler|kubelet)$/,
  'a component, such as kube-apiserver, or one on a node, such as cp1/kube-apiserver',
);

const Part = matching(
  /^(control-plane|pool=([a-z0-9][a-z0-9-]{0,39}|other workers))$/,
  "control-plane, or pool= and a pool's name",
);

export const CHANGE_KINDS = ['upgrade', 'renew-certificates', 'roll'] as const;

/** The changes that a request asks for. A request file has this form. */
export const Intent = z.strictObject({
  kind: z
    .enum(CHANGE_KINDS)
    .describe('By default, upgrade. A roll renews the nodes of the pools in "only", at the version that they have')
    .optional(),
  to: WantedVersion.describe(
    'The Kubernetes version. A minor alone means its newest patch, and "patch" means the newest patch of the cluster\'s current minor',
  ).optional(),
  only: z
    .union([Part, z.array(Part).min(1).max(100)], 'must be control-plane or pool=NAME, or a list of those')
    .describe('The parts to change: control-plane, or pool=NAME. By default, the whole cluster')
    .optional(),
  stopAfter: z.literal('canary', 'must be canary').describe('Park for a person after the next canary').optional(),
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
    .describe("Changes to kubeadm's configuration. The cluster must have allowConfigurationChanges")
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
export const ResumeOptions = Intent.pick({
  keep: true,
  drop: true,
  override: true,
  ignoreWindows: true,
  stopAfter: true,
});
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
