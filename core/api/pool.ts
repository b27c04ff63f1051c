import * as z from 'zod';
import { KubernetesVersion, VersionOrMinor } from '../policy/version.ts';
import { Ami, matching, TargetGroups } from './patterns.ts';

const Limit = z.union(
  [z.int().min(0).max(500), matching(/^(100|[1-9]?\d)%$/, 'a percentage')],
  'must be a number up to 500, or a percentage such as 10%',
);
const Amis = z
  .record(KubernetesVersion, Ami)
  .default({})
  .describe(
    "The AMI for each Kubernetes version. For a version that is not listed, the Auto Scaling group's own AMI is used",
  );
/** The pool's nodes come from the group's own launch template version, and replank changes neither of them. */
export const FOLLOW_LAUNCH_TEMPLATE = 'launch-template';
const PARAMETER_PREFIX = 'resolve:ssm:';

const PoolAmis = z
  .union(
    [
      z.record(VersionOrMinor, Ami),
      matching(
        /^(launch-template|resolve:ssm:(\/([\w.-]|\{(version|minor)\})+)+)$/,
        'a map of versions to AMIs, resolve:ssm:/PARAMETER or launch-template',
      ),
    ],
    'must be a map of versions to AMIs, resolve:ssm:/PARAMETER or launch-template',
  )
  .default({})
  .describe(
    "The AMI for each Kubernetes version or minor; or resolve:ssm:/PARAMETER, whose name may have {version} or {minor} in it; or launch-template, to follow the group's own template",
  );

const InstanceRole = z
  .string()
  .min(1)
  .optional()
  .describe("The IAM role in the instances' profile. replank may pass no other role");
const Strategy = z.enum(['replace', 'in-place']);

const needs = (context: z.RefinementCtx, key: string, what: string) =>
  context.addIssue({ code: 'custom', path: [key], message: `missing; ${what}` });

export const Pool = z
  .strictObject({
    strategy: Strategy.default('replace').describe('Whether nodes are replaced by new instances, or upgraded in place'),
    autoScalingGroup: z.string().min(1).optional().describe("The Auto Scaling group's name"),
    nodeLabels: z
      .record(z.string(), z.string())
      .optional()
      .describe('For a pool that is upgraded in place: the labels that its Nodes have'),
    instanceRole: InstanceRole,
    amis: PoolAmis,
    join: z.enum(['user-data', 'replank']).default('user-data').describe('Who runs kubeadm join on a new instance'),
    order: z.int().min(-1000).max(1000).default(0).describe('Pools are upgraded lowest order first, and then by name'),
    maxSurge: Limit.default(1).describe(
      'How many extra instances the Auto Scaling group may have. A percentage is rounded up',
    ),
    maxUnavailable: Limit.optional().describe(
      'How many nodes may be unavailable with no replacement. By default 0, or 1 for an in-place pool. A percentage is rounded up',
    ),
    targetGroups: TargetGroups.describe('The ARNs of target groups from which a node is deregistered after its drain'),
  })
  .superRefine(({ strategy, autoScalingGroup, nodeLabels, instanceRole }, context) => {
    if (!autoScalingGroup && (strategy === 'replace' || !nodeLabels))
      needs(context, 'autoScalingGroup', 'name the group, or give "nodeLabels" and "strategy: in-place"');
    if (strategy === 'replace' && !instanceRole) needs(context, 'instanceRole', 'name the role that new instances get');
  });
export type Pool = z.infer<typeof Pool>;

/** The SSM parameter that holds a pool's AMI, if one does. `version` replaces {version}, and `minor` {minor}. */
export const amiParameterOf = ({ amis }: Pool, version: string, minor: string) =>
  typeof amis === 'string' && amis.startsWith(PARAMETER_PREFIX)
    ? amis.slice(PARAMETER_PREFIX.length).replaceAll('{version}', version).replaceAll('{minor}', minor)
    : undefined;

export const ControlPlaneSettings = z
  .strictObject({
    strategy: Strategy.default('in-place').describe(
      'Whether manifests are swapped on the nodes, or the nodes replaced by new instances',
    ),
    maxSurge: z
      .int()
      .min(0)
      .max(1)
      .default(1)
      .describe(
        'With 1, the new node is added before the old node is removed. With 0, which needs three nodes, the old node is removed first',
      ),
    instanceRole: InstanceRole,
    amis: Amis,
  })
  .superRefine(({ strategy, instanceRole }, context) => {
    if (strategy === 'replace' && !instanceRole) needs(context, 'instanceRole', 'name the role that new instances get');
  });

/** The AMI or launch template version that a request may give a pool, instead of the AMI in the settings. */
export const RequestedLaunchSource = z.union(
  [
    z.strictObject({ ami: Ami.describe("An AMI of the same owner as the group's present one, or of this account") }),
    z.strictObject({ launchTemplateVersion: z.int().min(1).describe("A version of the group's launch template") }),
  ],
  'must have either "ami" or "launchTemplateVersion"',
);

/** What requests and hooks call the control plane, where they could also name a pool. */
export const CONTROL_PLANE = 'control-plane';

/** The implicit pool of the workers that match no pool. No configured pool can have this name. */
export const OTHER_WORKERS = 'other workers';
const ONE_BY_ONE = Pool.parse({ strategy: 'in-place', nodeLabels: {} });

export const poolNamed = (pools: Record<string, Pool>, name: string) =>
  (Object.hasOwn(pools, name) && pools[name]) || ONE_BY_ONE;

/** The pool name under which a control-plane Auto Scaling group's AMI and rollout records are stored. */
export const controlPlanePool = (group: string) => `control-plane/${group}`;

export const poolNamesInOrder = (pools: Record<string, Pool>) => [
  ...Object.entries(pools)
    .sort(([a, x], [b, y]) => x.order - y.order || a.localeCompare(b))
    .map(([name]) => name),
  OTHER_WORKERS,
];

/** The pools that a worker matches. More than one is a mistake in the settings. */
export function poolsOf(pools: Record<string, Pool>, labels: Record<string, string>, group: string | undefined) {
  const matches = ({ autoScalingGroup, nodeLabels = {} }: Pool) =>
    (autoScalingGroup ?? group) === group && Object.entries(nodeLabels).every(([key, value]) => labels[key] === value);
  const names = Object.entries(pools).flatMap(([name, pool]) => (matches(pool) ? name : []));
  return names.length > 0 ? names : [OTHER_WORKERS];
}

/** A pool's rollout lists every node being upgraded, and must fit in one DynamoDB item. */
const MAX_NODES_AT_ONCE = 500;

export function limitsOf({ strategy, maxSurge, maxUnavailable = strategy === 'replace' ? 0 : 1 }: Pool, size: number) {
  const count = (limit: number | string) =>
    typeof limit === 'number' ? limit : Math.ceil((Number.parseInt(limit, 10) * Math.max(size, 1)) / 100);
  const surge = strategy === 'replace' ? Math.min(count(maxSurge), MAX_NODES_AT_ONCE) : 0;
  return { surge, unavailable: Math.min(count(maxUnavailable), MAX_NODES_AT_ONCE - surge) };
}
