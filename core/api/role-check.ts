/**
 * Each IAM role of the deployment has a second Lambda function, which tests the role's permissions and changes nothing.
 * `replank doctor` calls all of them, and the plan calls those whose roles will launch instances or call hooks.
 */
import * as z from 'zod';
import { ClusterName } from './cluster-settings.ts';

export const roleCheckNameOf = (role: string) => `replank-check-${role}`;

/** The timeout of a role's check function. */
export const ROLE_CHECK_SECONDS = 180;

/** The only role that does not belong to a stage. */
export const STATE_MACHINE_ROLE = 'state-machine';

/** What a role was granted. Its check function reads this from the environment variable GRANTS. */
export const Grants = z.object({
  permissions: z.array(z.string()),
  /** The partition keys that the role may write, as IAM patterns. */
  partitionKeys: z.array(z.string()).default([]),
  /** The node operations whose SSM documents the role may send. */
  operations: z.array(z.string()).default([]),
  functions: z.array(z.string()).default([]),
});
export type Grants = z.infer<typeof Grants>;

export const Launch = z.object({
  group: z.string(),
  /** The subnet and type of an instance in the Auto Scaling group, or only a subnet if the group is empty. */
  like: z.object({ subnetId: z.string().optional(), type: z.string().optional(), isSpot: z.boolean() }),
  /** The launch template version that the group will get. Absent if replank will copy the current version. */
  version: z.string().optional(),
  /** Set if the copy will have another AMI. */
  newImage: z.object({ ImageId: z.string(), BlockDeviceMappings: z.array(z.looseObject({})).optional() }).optional(),
  /** True if replank will really launch this instance. Otherwise only the permission to launch is checked. */
  surge: z.boolean(),
});
export type Launch = z.infer<typeof Launch>;

const HookTargets = z.array(
  z.object({ name: z.string(), lambda: z.string().optional(), document: z.string().optional() }),
);

/** A cluster's AWS resources, on which permissions are tested. Most roles may not look these up themselves. */
export const ClusterResources = z.object({
  cluster: ClusterName,
  kubeconfigSecret: z.string(),
  hasRelay: z.boolean(),
  hasFlagSecrets: z.boolean(),
  /** A few instances whose SSM agent is connected, control-plane instances first. */
  instanceIds: z.array(z.string()),
  groups: z.array(z.string()),
  /** One launch for each Auto Scaling group whose nodes are replaced. */
  launches: z.array(Launch),
  targetGroups: z.array(z.string()),
  poolTargetGroups: z.array(z.string()),
  hooks: HookTargets,
  /** The SSM parameters that hold pools' AMIs, for a version that need not exist. */
  amiParameters: z.array(z.string()),
});
export type ClusterResources = z.infer<typeof ClusterResources>;

/** The result of a harmless test call. `error` is absent if the role may make the real call. */
export const Attempt = z.object({
  action: z.string(),
  resource: z.string(),
  error: z.string().optional(),
  isDenied: z.boolean().optional(),
  /** The error was throttling, a network fault or an AWS server error. */
  isTransient: z.boolean().optional(),
});
export type Attempt = z.infer<typeof Attempt>;

export const RoleCheckRequest = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('find-resources'), cluster: ClusterName }),
  z.object({ kind: z.literal('try-permissions'), resources: ClusterResources }),
  z.object({ kind: z.literal('try-launch'), launch: Launch }),
  z.object({ kind: z.literal('try-hooks'), hooks: HookTargets, instanceIds: z.array(z.string()) }),
  z.object({ kind: z.literal('time-run-command'), resources: ClusterResources }),
]);
export type RoleCheckRequest = z.infer<typeof RoleCheckRequest>;

export const ROLE_CHECK_ANSWERS = {
  'find-resources': ClusterResources,
  'try-permissions': z.array(Attempt),
  'try-launch': Attempt,
  'try-hooks': z.array(Attempt),
  /** The duration of each command that was answered, and how many commands were sent. */
  'time-run-command': z.object({ seconds: z.array(z.number()), sent: z.int() }),
} satisfies Record<RoleCheckRequest['kind'], z.ZodType>;
export type RoleCheckAnswer<K extends RoleCheckRequest['kind']> = z.infer<(typeof ROLE_CHECK_ANSWERS)[K]>;
