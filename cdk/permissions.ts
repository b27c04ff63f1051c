import { Stack, Token } from 'aws-cdk-lib';
import { type Conditions, Effect, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { chunk, uniq } from 'es-toolkit';
import { CLUSTER_PARAMETERS, type ClusterSettings } from '../core/api/cluster-settings.ts';
import { flagSecretsPrefixOf } from '../core/api/configuration-change.ts';
import type { Permission } from '../core/api/permissions.ts';
import { amiParameterOf } from '../core/api/pool.ts';
import { relayNameOf } from '../core/api/relay.ts';
import { roleCheckNameOf } from '../core/api/role-check.ts';
import { CLUSTER_TAG, RUN_TAG } from '../core/api/tags.ts';
import { PARTITIONS, type Partition } from '../core/run/partitions.ts';
import { colonArn } from './arns.ts';
import type { Resources } from './resources.ts';
import { operationsOf, partitionsOf, permissionsOf, STAGE_NAMES, STAGES, type Stage } from './stages.ts';

/** CDK moves a statement that does not fit into a further policy, but never splits one. */
const RESOURCES_PER_STATEMENT = 20;

/** The role-check functions that the plan invokes, for a dry run of launching an instance or of calling a hook. */
export const CHECKS_OF_PLAN = ['image', 'replace', 'succession', 'hooks'].map(roleCheckNameOf);

/** Statements that allow the actions on the resources. An empty list of resources gives no statement. */
const allow = (actions: string[], on: string[], conditions?: Conditions) =>
  chunk(uniq(on), RESOURCES_PER_STATEMENT).map((resources) => new PolicyStatement({ actions, resources, conditions }));

/** Allows actions for which AWS has no resource-level permissions. */
const describe = (...actions: string[]) => allow(actions, ['*']);

function changeTargetsOf(groups: string[]) {
  return [
    ...allow(['elasticloadbalancing:RegisterTargets', 'elasticloadbalancing:DeregisterTargets'], groups),
    // Elastic Load Balancing's guide lists these as needed for RegisterTargets.
    ...(groups.length > 0
      ? describe('ec2:DescribeInstances', 'ec2:DescribeInternetGateways', 'ec2:DescribeSubnets', 'ec2:DescribeVpcs')
      : []),
  ];
}

/** The IAM statements that each permission would give a stage, narrowed to the clusters of this deployment. */
function permissionsFor(
  stage: Stage,
  resources: Resources,
  clusters: Record<string, ClusterSettings>,
): Record<Permission, PolicyStatement[]> {
  const { table, tableKey, snapshots, documents, stateMachine, bus, queue, deadLetterQueue } = resources;
  const stack = Stack.of(table);
  const settings = Object.values(clusters);
  const pools = settings.flatMap((each) => Object.values(each.pools));
  const arn = (service: string, resource: string, resourceName: string, more = {}) =>
    stack.formatArn({ service, resource, resourceName, ...more });
  const tagged = (key = 'aws:ResourceTag') => ({ StringEquals: { [`${key}/${CLUSTER_TAG}`]: Object.keys(clusters) } });
  const secret = (name: string) => colonArn(stack, 'secretsmanager', 'secret', name);
  const lambda = (name: string) => colonArn(stack, 'lambda', 'function', name);
  const viaService = (name: string) => ({
    StringEquals: { 'kms:ViaService': `${name}.${stack.region}.amazonaws.com` },
  });
  const instances = [arn('ec2', 'instance', '*')];
  const executions = colonArn(stack, 'states', 'execution', `${stateMachine.stateMachineName}:*`);
  const templates = [arn('ec2', 'launch-template', '*')];
  const groups = [colonArn(stack, 'autoscaling', 'autoScalingGroup', '*')];

  const onTaggedInstances = [
    ...allow(['ssm:SendCommand'], instances, tagged('ssm:resourceTag')),
    ...describe('ssm:GetCommandInvocation'),
  ];
  const hooks = settings.flatMap((each) => each.hooks ?? []);
  // A token is taken for an ARN, such as a function's `functionArn`.
  const hookFunctions = hooks.flatMap(({ lambda: name }) =>
    !name ? [] : name.startsWith('arn:') || Token.isUnresolved(name) ? name : lambda(name),
  );
  const hookDocuments = hooks.flatMap(({ document }) => (document ? arn('ssm', 'document', document) : []));

  const onItems = (action: string, partitions: Partition[]) =>
    allow([`dynamodb:${action}`], [table.tableArn], {
      'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': partitions.map((name) => PARTITIONS[name]) },
    });

  return {
    getItems: allow(['dynamodb:GetItem'], [table.tableArn]),
    putItems: onItems('PutItem', partitionsOf(stage)),
    runCommand: [
      ...allow(
        ['ssm:SendCommand'],
        operationsOf(stage, resources.planOnly).map((name) => arn('ssm', 'document', documents[name].ref)),
      ),
      ...onTaggedInstances,
    ],
    listItems: allow(['dynamodb:Query'], [table.tableArn]),
    deleteOpenRuns: onItems('DeleteItem', ['open']),
    readSettings: allow(['ssm:GetParameter'], [arn('ssm', 'parameter', `${CLUSTER_PARAMETERS.slice(1)}*`)]),
    listSettings: allow(['ssm:GetParametersByPath'], [arn('ssm', 'parameter', CLUSTER_PARAMETERS.slice(1, -1))]),
    enqueue: allow(['sqs:SendMessage'], [queue.queueArn]),
    deadLetter: allow(['sqs:SendMessage'], [deadLetterQueue.queueArn]),
    publishEvents: allow(['events:PutEvents'], [bus.eventBusArn]),
    execute: [
      ...allow(['states:StartExecution'], [stateMachine.stateMachineArn]),
      ...allow(['states:DescribeExecution'], [executions]),
    ],
    readSnapshots: allow(['s3:GetObject'], [snapshots.arnForObjects('*')]),
    writeSnapshots: allow(['s3:PutObject'], [snapshots.arnForObjects('*')]),
    kubernetes: [
      // Secrets Manager ends a secret's ARN with six random characters.
      ...allow(
        ['secretsmanager:GetSecretValue'],
        settings.map(({ kubeconfigSecret }) => secret(`${kubeconfigSecret}-??????`)),
      ),
      // Needed if a kubeconfig's secret is encrypted with a customer managed key.
      ...allow(['kms:Decrypt'], ['*'], viaService('secretsmanager')),
      ...allow(['lambda:InvokeFunction'], settings.some(({ relay }) => relay) ? [lambda(relayNameOf('*'))] : []),
    ],
    invokeFunctions: allow(['lambda:InvokeFunction'], CHECKS_OF_PLAN.map(lambda)),
    callHooks: [
      ...allow(['lambda:InvokeFunction'], hookFunctions),
      ...allow(['ssm:SendCommand', 'ssm:GetDocument'], hookDocuments),
      ...(hookDocuments.length > 0 && !STAGES[stage].operations ? onTaggedInstances : []),
    ],
    // A public parameter, such as one under /aws/service, belongs to no account.
    readAmiParameters: allow(
      ['ssm:GetParameter'],
      pools
        .flatMap((pool) => amiParameterOf(pool, '*', '*') ?? [])
        .map((name) => arn('ssm', 'parameter', name.slice(1), name.startsWith('/aws/') ? { account: '' } : {})),
    ),
    readTableKey: allow(['secretsmanager:GetSecretValue'], [tableKey.secretArn]),
    readFlagSecrets: allow(
      ['secretsmanager:GetSecretValue'],
      settings.some((each) => each.allowConfigurationChanges) ? [secret(`${flagSecretsPrefixOf('*')}*`)] : [],
    ),
    readInstances: describe('ec2:DescribeInstances'),
    readGroups: describe('autoscaling:DescribeAutoScalingGroups'),
    readTemplates: describe('ec2:DescribeLaunchTemplateVersions'),
    readTargets: describe('elasticloadbalancing:DescribeTargetHealth'),
    readAgents: describe('ssm:DescribeInstanceInformation'),
    readClassicLoadBalancers: describe('elasticloadbalancing:DescribeInstanceHealth'),
    readRefreshes: describe('autoscaling:DescribeInstanceRefreshes'),
    readLifecycleHooks: describe('autoscaling:DescribeLifecycleHooks'),
    readLoadBalancers: describe(
      'elasticloadbalancing:DescribeTargetGroups',
      'elasticloadbalancing:DescribeTargetGroupAttributes',
      'elasticloadbalancing:DescribeLoadBalancerAttributes',
    ),
    readImages: describe('ec2:DescribeImages'),
    readTemplateTags: describe('ec2:DescribeLaunchTemplates'),
    // CloudWatch describes a composite alarm only to a caller who may describe every alarm.
    readAlarms: describe('cloudwatch:DescribeAlarms'),
    // The API's target groups are found through the control plane's Auto Scaling groups, so synthesis cannot name them.
    changeTargets: changeTargetsOf([arn('elasticloadbalancing', 'targetgroup', '*')]),
    changePoolTargets: changeTargetsOf(pools.flatMap(({ targetGroups }) => targetGroups)),
    suspendProcesses: allow(['autoscaling:SuspendProcesses'], groups, tagged()),
    resumeProcesses: allow(['autoscaling:ResumeProcesses'], groups, tagged()),
    updateGroups: allow(['autoscaling:UpdateAutoScalingGroup'], groups, tagged()),
    attachInstances: allow(['autoscaling:AttachInstances', 'autoscaling:SetInstanceProtection'], groups, tagged()),
    // Only tagged templates: an Auto Scaling group on $Latest launches any new version, whoever created it.
    changeTemplates: allow(
      ['ec2:CreateLaunchTemplateVersion', 'ec2:DeleteLaunchTemplateVersions'],
      templates,
      tagged(),
    ),
    // Auto Scaling also requires these permissions of a caller who sets a group's launch template.
    launch: [
      ...allow(['ec2:RunInstances'], templates, tagged()),
      ...allow(['ec2:RunInstances'], instances, { ArnLike: { 'ec2:LaunchTemplate': templates } }),
      // The other resources that a template names. Some, such as a Spot request, have no condition key for the
      // template.
      new PolicyStatement({ actions: ['ec2:RunInstances'], notResources: [...instances, ...templates] }),
      ...allow(['ec2:CreateTags'], ['*'], { StringEquals: { 'ec2:CreateAction': 'RunInstances' } }),
      // The cluster's tag would let replank run commands on an instance. The condition also covers a template's tags.
      new PolicyStatement({
        effect: Effect.DENY,
        actions: ['ec2:CreateTags'],
        resources: ['*'],
        conditions: { Null: { [`aws:RequestTag/${CLUSTER_TAG}`]: 'false' } },
      }),
      ...allow(
        ['iam:PassRole'],
        [...pools, ...settings.map(({ controlPlane }) => controlPlane)].flatMap(({ instanceRole }) =>
          instanceRole ? arn('iam', 'role', instanceRole, { region: '' }) : [],
        ),
        { StringEquals: { 'iam:PassedToService': ['ec2.amazonaws.com', 'ec2.amazonaws.com.cn'] } },
      ),
    ],
    // Needed if a new instance's volumes are encrypted with a customer managed key.
    encryptVolumes: allow(
      ['kms:CreateGrant', 'kms:Decrypt', 'kms:DescribeKey', 'kms:GenerateDataKeyWithoutPlaintext', 'kms:ReEncrypt*'],
      ['*'],
      viaService('ec2'),
    ),
    terminate: [
      ...allow(['autoscaling:TerminateInstanceInAutoScalingGroup'], groups, tagged()),
      // Only for a replacement instance that was never attached to its Auto Scaling group.
      ...allow(['ec2:TerminateInstances'], instances, { Null: { [`aws:ResourceTag/${RUN_TAG}`]: 'false' } }),
    ],
  };
}

/** Adds its IAM statements to each stage's role. Call this once, when all clusters are known. */
export function grantStages(resources: Resources, clusters: Record<string, ClusterSettings>) {
  for (const stage of STAGE_NAMES) {
    const statements = permissionsFor(stage, resources, clusters);
    for (const statement of permissionsOf(stage, resources.planOnly).flatMap((name) => statements[name]))
      resources.functions[stage].addToRolePolicy(statement);
  }
}
