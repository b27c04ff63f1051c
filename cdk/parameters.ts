import { Lazy, Stack } from 'aws-cdk-lib';
import { Alias, FunctionUrlAuthType, type Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import { ParameterTier, StringParameter } from 'aws-cdk-lib/aws-ssm';
import type { Construct } from 'constructs';
import {
  CLUSTER_PARAMETERS,
  type ClusterSettings,
  DEPLOYMENT_PARAMETER,
  type Deployment,
} from '../core/api/cluster-settings.ts';
import { APPROVAL_URL_PARAMETERS, approvalAliasOf, GRANTS_BUS } from '../core/api/grants.ts';
import { fewAtATime } from './pacing.ts';
import type { Resources } from './resources.ts';
import { OUTSIDE_WORKFLOW } from './stages.ts';

/** The regions without Lambda function URLs, according to the CloudFormation schemas in CDK's validator. */
export const WITHOUT_FUNCTION_URLS = [
  'ap-east-2',
  'ap-south-2',
  'ap-southeast-4',
  'ap-southeast-5',
  'ap-southeast-6',
  'ap-southeast-7',
  'ca-west-1',
  'cn-northwest-1',
  'eu-central-2',
  'il-central-1',
  'me-central-1',
  'mx-central-1',
  'us-gov-east-1',
  'us-gov-west-1',
];

const publish = (scope: Construct, id: string, parameterName: string, value: object) =>
  new StringParameter(scope, id, {
    parameterName,
    stringValue: Stack.of(scope).toJsonString(value),
    // This tier is free up to 4 KB. A fixed tier could never be lowered, and would fail an update that shrinks a value.
    tier: ParameterTier.INTELLIGENT_TIERING,
  });

/** An alias of the approval function that takes the approvals of one cluster, with a URL that the CLI can find. */
export function approvalAliasFor(scope: Construct, approve: Lambda, cluster: string) {
  const aliasName = approvalAliasOf(cluster);
  const alias = new Alias(scope, `Approvals-${cluster}`, { aliasName, version: approve.latestVersion });
  const { url } = alias.addFunctionUrl({ authType: FunctionUrlAuthType.AWS_IAM });
  new StringParameter(alias, 'Url', { parameterName: APPROVAL_URL_PARAMETERS + cluster, stringValue: url });
  return alias;
}

/** Publishes the deployment's location for the CLI. Returns a function that publishes a cluster's settings. */
export function parameters(scope: Construct, { table, queue, functions, stateMachine }: Resources) {
  const { region } = Stack.of(scope);
  let approvalUrl: string | undefined;
  const deployment = publish(scope, 'Deployment', DEPLOYMENT_PARAMETER, {
    account: Stack.of(scope).account,
    table: table.tableName,
    queueUrl: queue.queueUrl,
    approvalUrl: Lazy.string({ produce: () => approvalUrl }),
    grantsBus: Lazy.string({ produce: () => (scope.node.tryFindChild('GrantsBus') ? GRANTS_BUS : undefined) }),
  } satisfies Deployment);
  // Settings deploy last, after the code that has to parse them and the roles that have to cover their cluster.
  deployment.node.addDependency(stateMachine, ...OUTSIDE_WORKFLOW.map((stage) => functions[stage]));
  const throttle = fewAtATime();
  return (name: string, settings: ClusterSettings) => {
    if (settings.approval.required) {
      if (WITHOUT_FUNCTION_URLS.includes(region))
        throw new Error(
          `${region} has no Lambda function URLs, by which approvals arrive. Remove approval.required from "${name}", and approve in the pipeline that starts its runs.`,
        );
      approvalUrl ??= functions.approve.addFunctionUrl({ authType: FunctionUrlAuthType.AWS_IAM }).url;
    }
    const parameter = throttle(publish(scope, `Cluster-${name}`, CLUSTER_PARAMETERS + name, settings));
    parameter.node.addDependency(deployment);
    return parameter;
  };
}
