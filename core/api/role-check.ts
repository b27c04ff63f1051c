/**
 * Each role of the deployment has a second function, which only tries the role's permissions and changes nothing.
 * `replank doctor` calls them all, and the plan calls those whose roles will launch instances.
 */
import * as z from 'zod';
import { ClusterName } from './cluster-settings.ts';

export const roleCheckNameOf = (role: string) => `replank-check-${role}`;

/** The time that such a function has. */
export const ROLE_CHECK_SECONDS = 180;

/** The one role that is no stage's. */
export const STATE_MACHINE_ROLE = 'state-machine';

/** What a role was granted, as its function's environment has it. */
export const Grants = z.object({
  permissions: z.array(z.string()),
  /** The partition keys that it may write, as IAM patterns. */
  partitionKeys: z.array(z.string()).default([]),
  /** The operations whose documents it may send. */
  operations: z.array(z.string()).default([]),
  /** The names of the functions that it may invoke. */
  functions: z.array(z.string()).default([]),
});
export type Grants = z.infer<typeof Grants>;

export const Launch = z.object({
  group: z.string(),
  /** An instance of the group, or only a subnet if the group is empty. */
  like: z.object({ subnetId: z.string().optional(), type: z.string().optional(), isSpot: z.boolean() }),
  /** The launch template version that the group is to get, if not a copy of its own. */
  version: z.string().optional(),
  /** Set where that copy is to have another AMI. */
  newImage: z.object({ ImageId: z.string(), BlockDeviceMappings: z.array(z.looseObject({})).optional() }).optional(),
  /** replank will really send this request. Otherwise only the right to send it matters. */
  surge: z.boolean(),
});
export type Launch = z.infer<typeof Launch>;

/** What a cluster has in AWS for the calls to be tried on. Most roles may not look that up themselves. */
export const ClusterResources = z.object({
  cluster: ClusterName,
  kubeconfigSecret: z.string(),
  hasRelay: z.boolean(),
  hasFlagSecrets: z.boolean(),
  /** A few whose SSM agent is connected, those of the control plane first. */
  instanceIds: z.array(z.string()),
  groups: z.array(z.string()),
  /** One for each group whose nodes are replaced. */
  launches: z.array(Launch),
  targetGroups: z.array(z.string()),
  poolTargetGroups: z.array(z.string()),
});
export type ClusterResources = z.infer<typeof ClusterResources>;

/** One harmless call. It has no `error` if it showed that the role may make the real one. */
export const Attempt = z.object({
  action: z.string(),
  resource: z.string(),
  error: z.string().optional(),
  isDenied: z.boolean().optional(),
  /** Throttling, or a fault of the network or of AWS's servers. */
  isTransient: z.boolean().optional(),
});
export type Attempt = z.infer<typeof Attempt>;

export const RoleCheckRequest = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('find-resources'), cluster: ClusterName }),
  z.object({ kind: z.literal('try-permissions'), resources: ClusterResources }),
  z.object({ kind: z.literal('try-launch'), launch: Launch }),
  z.object({ kind: z.literal('time-run-command'), resources: ClusterResources }),
]);
export type RoleCheckRequest = z.infer<typeof RoleCheckRequest>;

export const ROLE_CHECK_ANSWERS = {
  'find-resources': ClusterResources,
  'try-permissions': z.array(Attempt),
  'try-launch': Attempt,
  /** How long each command took that was answered, and how many were sent. */
  'time-run-command': z.object({ seconds: z.array(z.number()), sent: z.int() }),
} satisfies Record<RoleCheckRequest['kind'], z.ZodType>;
export type RoleCheckAnswer<K extends RoleCheckRequest['kind']> = z.infer<(typeof ROLE_CHECK_ANSWERS)[K]>;
