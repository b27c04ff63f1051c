import { Stack, Token } from 'aws-cdk-lib';
import type { IManagedPolicy } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { omit } from 'es-toolkit';
import * as z from 'zod';
import { ClusterName, type ClusterSettings, OwnSettings } from '../core/api/cluster-settings.ts';
import { Notification } from '../core/api/notifications.ts';
import { describeProblem, listProblems } from '../core/api/validation-errors.ts';

/** A cluster's entry in `clusters.yaml`, without `account`, `region`, `profile`, `roleArn`, `labels` and `local`. */
export type ClusterProps = z.input<typeof OwnSettings>;

export interface GrantProps {
  /**
   * The names of the clusters that the grant is for. Whoever has any grant can read the runs of all.
   * @default - every cluster of the deployment
   */
  readonly clusters?: string[];
}

export interface ReplankProps {
  /**
   * The clusters in this account and region, by name.
   * @default - none, until `addCluster` is called
   */
  readonly clusters?: Record<string, ClusterProps>;
  /**
   * Encrypts the table, the snapshots, the logs, the queues, the bus, the topic, the functions' environments and the
   * executions' history. An imported key needs the policy that docs/deploying.md gives.
   * @default - each service encrypts with a key of AWS's own
   */
  readonly encryptionKey?: IKey;
  /**
   * The permissions boundary of every role that replank makes.
   * @default - the stack's, if it has one
   */
  readonly permissionsBoundary?: IManagedPolicy;
  /**
   * How long the functions' logs are kept.
   * @default RetentionDays.ONE_YEAR
   */
  readonly logRetention?: RetentionDays;
  /**
   * Gives no role the right to change a cluster, and refuses every request but a plan.
   * @default false
   */
  readonly planOnly?: boolean;
  /**
   * Where approvals, failures and successes are sent.
   * @default - only to `topic`, and only what needs a person
   */
  readonly notifications?: Notification[];
}

/** The size limit of an advanced parameter in Parameter Store. */
const PARAMETER_BYTES = 8192;

/** A hook's command is for --local, and is not deployed. */
const withoutCommands = (settings: ClusterSettings) =>
  settings.hooks ? { ...settings, hooks: settings.hooks.map((hook) => omit(hook, ['command'])) } : settings;

const StorableSettings = OwnSettings.overwrite(withoutCommands).superRefine((settings, context) => {
  const text = JSON.stringify(settings);
  const bytes = Buffer.byteLength(text);
  if (bytes > PARAMETER_BYTES) {
    context.addIssue(
      `the settings take ${bytes} bytes, and Parameter Store holds ${PARAMETER_BYTES}; drop the AMIs of past versions, or gate on one composite alarm`,
    );
  }
  for (const [index, { lambda, document }] of (settings.hooks ?? []).entries()) {
    const message = 'missing; a command runs only with --local, so name a Lambda function or a document too';
    if (!lambda && !document) context.addIssue({ code: 'custom', path: ['hooks', index, 'lambda'], message });
  }
  if (text.includes('{{')) context.addIssue('Parameter Store takes no value with "{{" in it; rename what has that');
});

const objectWith = <T>(field: keyof T, what: string) =>
  z.custom<T>((value) => field in Object(value), `must be ${what}`);

const Props = z.strictObject({
  clusters: z.record(ClusterName, StorableSettings).default({}),
  encryptionKey: objectWith<IKey>('keyArn', 'a key, such as Key.fromKeyArn(…)').optional(),
  permissionsBoundary: objectWith<IManagedPolicy>(
    'managedPolicyArn',
    'a managed policy, such as ManagedPolicy.fromManagedPolicyName(…)',
  ).optional(),
  logRetention: z.enum(RetentionDays, 'must be one of RetentionDays').default(RetentionDays.ONE_YEAR),
  planOnly: z.boolean().default(false),
  notifications: z.array(Notification).default([]),
});

const NO_TOKENS = 'is not known until the stack is deployed, so it cannot be checked; write the value out';

function refuse(scope: Construct, problem: string): never {
  throw new Error(`The props of ${scope.node.path} are wrong: ${problem}`);
}

/** Validates the props and fills in their defaults. Throws an error that says what to change. */
export function parseProps(scope: Construct, props: ReplankProps) {
  const { data, error } = Props.safeParse(props);
  if (error) {
    const problems = listProblems(error, Props).map(({ path, message }) => {
      const given = path.reduce<unknown>((value, key) => Object(value)[key], props);
      const isToken = typeof given === 'string' && Token.isUnresolved(given);
      return describeProblem({ path, message: isToken ? NO_TOKENS : message });
    });
    refuse(scope, problems.join('; '));
  }
  const [stackRegion, keyRegion] = [Stack.of(scope).region, data.encryptionKey?.env.region];
  if (keyRegion && keyRegion !== stackRegion && ![stackRegion, keyRegion].some(Token.isUnresolved))
    refuse(
      scope,
      `encryptionKey: is in ${keyRegion}, and no service uses a key from another region; give one in ${stackRegion}`,
    );
  return data;
}
