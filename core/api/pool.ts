import * as z from 'zod';
import { KubernetesVersion } from '../policy/version.ts';
import { Ami, matching, TargetGroups } from './patterns.ts';

const Limit = z.union(
  [z.int().min(0).max(500), matching(/^(100|[1-9]?\d)%$/, 'a percentage')],
  'must be a number up to 500, or a percentage such as 10%',
);
const Amis = z
  .record(KubernetesVersion, Ami)
  .default({})
  .describe("The AMI for each Kubernetes version. Without one, the group's own is used");
const InstanceRole = z
  .string()
  .min(1)
  .optional()
  .describe("The IAM role in the instances' profile. replank may pass no other");
const Strategy = z.enum(['replace', 'in-place']);

const needs = (context: z.RefinementCtx, key: string, what: string) =>
  context.addIssue({ code: 'custom', path: [key], message: `missing; ${what}` });

export const Pool = z
  .strictObject({
    strategy: Strategy.default('replace').describe(
      'Whether nodes are replaced by new instances, or upgraded where they are',
    ),
    autoScalingGroup: z.string().min(1).optional().describe("The Auto Scaling group's name"),
    nodeLabels: z
      .record(z.string(), z.string())
      .optional()
      .describe('For a pool that is upgraded in place: the labels that its Nodes have'),
    instanceRole: InstanceRole,
    amis: Amis,
    join: z.enum(['user-data', 'replank']).default('user-data').describe('Who runs kubeadm join on a new instance'),
    order: z.int().min(-1000).max(1000).default(0).describe('Pools go lowest first, and then by name'),
    maxSurge: Limit.default(1).describe('How many instances the group may have extra. A percentage is rounded up'),
    maxUnavailable: Limit.optional().describe(
      'How many nodes may be out with no replacement: 0 by default, and 1 in place. A percentage is rounded up',
    ),
    targetGroups: TargetGroups.describe('The ARNs of target groups that have to let go of a node after its drain'),
  })
  .superRefine(({ strategy, autoScalingGroup, nodeLabels, instanceRole }, context) => {
    if (!autoScalingGroup && (strategy === 'replace' || !nodeLabels))
      needs(context, 'autoScalingGroup', 'name the group, or give "nodeLabels" and "strategy: in-place"');
    if (strategy === 'replace' && !instanceRole) needs(context, 'instanceRole', 'name the role that new instances get');
  });
export type Pool = z.infer<typeof Pool>;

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
      .describe('With 1 a node is added and then one removed. With 0, which takes three nodes, the other way round'),
    instanceRole: InstanceRole,
    amis: Amis,
  })
  .superRefine(({ strategy, instanceRole }, context) => {
    if (strategy === 'replace' && !instanceRole) needs(context, 'instanceRole', 'name the role that new instances get');
  });

/** What a request may launch a pool from, in place of the AMI in the cluster's settings. */
export const Source = z.union(
  [
    z.strictObject({ ami: Ami.describe("An AMI of the same owner as the group's present one, or of this account") }),
    z.strictObject({ launchTemplateVersion: z.int().min(1).describe("A version of the group's launch template") }),
  ],
  'must have either "ami" or "launchTemplateVersion"',
);

/** The workers that no pool claims are one too, under a name that no pool can have. */
export const OTHERS = 'other workers';
const ONE_BY_ONE = Pool.parse({ strategy: 'in-place', nodeLabels: {} });

export const poolNamed = (pools: Record<string, Pool>, name: string) =>
  (Object.hasOwn(pools, name) && pools[name]) || ONE_BY_ONE;

/** The key under which a control-plane group's image and turn are kept. */
export const controlPlanePool = (group: string) => `control-plane/${group}`;

export const inOrder = (pools: Record<string, Pool>) => [
  ...Object.entries(pools)
    .sort(([a, x], [b, y]) => x.order - y.order || a.localeCompare(b))
    .map(([name]) => name),
  OTHERS,
];

/** The pools that claim a worker. More than one is a mistake. */
export function poolsOf(pools: Record<string, Pool>, labels: Record<string, string>, group: string | undefined) {
  const claims = ({ autoScalingGroup, nodeLabels = {} }: Pool) =>
    (autoScalingGroup ?? group) === group && Object.entries(nodeLabels).every(([key, value]) => labels[key] === value);
  const names = Object.entries(pools).flatMap(([name, pool]) => (claims(pool) ? name : []));
  return names.length > 0 ? names : [OTHERS];
}

/** A window is one item of the table. */
const WIDEST = 500;

export function limitsOf({ strategy, maxSurge, maxUnavailable = strategy === 'replace' ? 0 : 1 }: Pool, size: number) {
  const count = (limit: number | string) =>
    typeof limit === 'number' ? limit : Math.ceil((Number.parseInt(limit, 10) * Math.max(size, 1)) / 100);
  const surge = strategy === 'replace' ? Math.min(count(maxSurge), WIDEST) : 0;
  return { surge, unavailable: Math.min(count(maxUnavailable), WIDEST - surge) };
}
