/** The actions, resources and condition keys that each call needs, from the Service Authorization Reference. */
import * as z from 'zod';
import { Query } from '../cloud/query.ts';
import { idIn } from '../template.ts';
import { needsToLaunch, type Tags, tagKeys } from './launches.ts';
import type { Need } from './policy.ts';

export interface Account {
  account: string;
  region: string;
  /** The tags of an instance, Auto Scaling group or launch template, and the group of an instance or a template. */
  lookUp(id: string): Promise<{ tags?: Tags; group?: string; instanceRole?: string }>;
  /** The role that the settings name for a group's instances. A role in the launch template overrides it. */
  instanceRoleOf(group: string): Promise<string | undefined>;
  /** The ARN of the function that has a URL with this path. */
  functionAt(path: string): string | undefined;
}

export interface Call {
  /** The service name that the request was signed for. */
  service: string;
  method: string;
  path: string;
  /** In the JSON protocol, the header that names the action. */
  target?: string;
  body: string;
}

/** These actions support no resource-level permissions, so only a statement on `*` allows them. */
const ON_EVERYTHING =
  /^((ec2|autoscaling|elasticloadbalancing):Describe\w+|cloudwatch:DescribeAlarms|ssm:(GetCommandInvocation|DescribeInstanceInformation))$/;

const text = (value: unknown) => z.string().parse(value);
const Item = z.object({ pk: z.object({ S: z.string() }) });

function needsOfJson(action: string, input: Record<string, unknown>, { region, account, lookUp }: Account) {
  const on = (resource: string, context?: Need['context']): Need => ({ action, resource, context });
  const own = (resource: string) => `arn:aws:${action.split(':')[0]}:${region}:${account}:${resource}`;
  switch (action) {
    case 'dynamodb:GetItem':
    case 'dynamodb:PutItem':
    case 'dynamodb:DeleteItem':
    case 'dynamodb:Query': {
      const placeholder = /^pk = (:\w+)/.exec(String(input.KeyConditionExpression))?.[1] ?? '';
      const { pk } = Item.parse(
        input.Item ?? input.Key ?? { pk: Object(input.ExpressionAttributeValues)[placeholder] },
      );
      return [on(own(`table/${text(input.TableName)}`), { 'dynamodb:LeadingKeys': [pk.S] })];
    }
    case 'ssm:GetParameter':
    case 'ssm:GetParametersByPath':
      return [on(own(`parameter${text(input.Name ?? input.Path)}`))];
    case 'ssm:GetDocument':
      return [on(own(`document/${text(input.Name)}`))];
    case 'ssm:SendCommand': {
      const onDocument = on(own(`document/${text(input.DocumentName)}`));
      const ids = z.array(z.string()).parse(input.InstanceIds);
      const onInstances = ids.map(async (id) => {
        const { tags } = await lookUp(id);
        const context = { ...tagKeys('aws:ResourceTag', tags), ...tagKeys('ssm:resourceTag', tags) };
        return on(`arn:aws:ec2:${region}:${account}:instance/${id}`, context);
      });
      return Promise.all([onDocument, ...onInstances]);
    }
    case 'secretsmanager:GetSecretValue': {
      const id = text(input.SecretId);
      return [on(id.startsWith('arn:') ? id : own(`secret:${id}-AbCdEf`))];
    }
    case 'sqs:SendMessage':
      return [on(own(idIn(text(input.QueueUrl))))];
    case 'events:PutEvents':
      return z
        .array(z.object({ EventBusName: z.string().default('default'), Source: z.string() }))
        .parse(input.Entries)
        .map(({ EventBusName, Source }) => ({
          ...on(own(`event-bus/${EventBusName}`)),
          context: { 'events:source': Source },
        }));
    case 'states:StartExecution':
      return [on(text(input.stateMachineArn))];
    case 'states:DescribeExecution':
    case 'states:StopExecution':
      return [on(text(input.executionArn))];
    default:
      return undefined;
  }
}

async function needsOfQuery(action: string, query: Query, place: Account) {
  const { region, account, lookUp, instanceRoleOf } = place;
  const tagged = async (resource: string, id = '') => ({
    action,
    resource: `arn:aws:${action.split(':')[0]}:${region}:${account}:${resource}${id}`,
    context: tagKeys('aws:ResourceTag', (await lookUp(id)).tags),
  });
  const onGroup = (name?: string) => tagged('autoScalingGroup:local:autoScalingGroupName/', name);
  async function launchFrom(id: string | undefined, tags: Tags, isSpot = false) {
    const { group, tags: ofTemplate, instanceRole } = await lookUp(id ?? '');
    const name = instanceRole ?? (group && (await instanceRoleOf(group)));
    const role = name && `arn:aws:iam::${account}:role/${name}`;
    return needsToLaunch(place, { template: id ? { id, tags: ofTemplate } : undefined, role, tags, isSpot });
  }

  switch (action) {
    case 'ec2:RunInstances': {
      const tags = query.structures('TagSpecification').flatMap((each) => each.structures('Tag'));
      return launchFrom(
        query.get('LaunchTemplate.LaunchTemplateId'),
        Object.fromEntries(tags.map((tag) => [tag.get('Key'), tag.get('Value') ?? ''])),
        query.get('InstanceMarketOptions.MarketType') === 'spot',
      );
    }
    case 'ec2:TerminateInstances':
      return Promise.all(query.list('InstanceId').map((id) => tagged('instance/', id)));
    case 'ec2:CreateLaunchTemplateVersion':
    case 'ec2:DeleteLaunchTemplateVersions':
      return [await tagged('launch-template/', query.get('LaunchTemplateId'))];
    case 'autoscaling:UpdateAutoScalingGroup': {
      const template =
        query.get('LaunchTemplate.LaunchTemplateId') ??
        query.get('MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateId');
      // Auto Scaling does a dry-run launch as the caller. Most templates set a Name tag, so tagging is assumed.
      const launch = template ? await launchFrom(template, { Name: '' }) : [];
      return [await onGroup(query.get('AutoScalingGroupName')), ...launch];
    }
    case 'autoscaling:SuspendProcesses':
    case 'autoscaling:ResumeProcesses':
    case 'autoscaling:AttachInstances':
    case 'autoscaling:SetInstanceProtection':
      return [await onGroup(query.get('AutoScalingGroupName'))];
    case 'autoscaling:TerminateInstanceInAutoScalingGroup': {
      // For an instance that is in no group, Auto Scaling returns an error of its own.
      const { group } = await lookUp(query.get('InstanceId') ?? '');
      return group ? [await onGroup(group)] : [];
    }
    case 'elasticloadbalancing:DeregisterTargets':
      return [{ action, resource: text(query.get('TargetGroupArn')) }];
    case 'elasticloadbalancing:RegisterTargets':
      return [
        { action, resource: text(query.get('TargetGroupArn')) },
        ...['Instances', 'InternetGateways', 'Subnets', 'Vpcs'].map((kind) => ({
          action: `ec2:Describe${kind}`,
          resource: '*',
        })),
      ];
    default:
      return undefined;
  }
}

/** The name of the function that a request to Lambda's Invoke is for. */
export function invokedBy(path: string) {
  const name = /^\/2015-03-31\/functions\/([^/]+)\/invocations$/.exec(path)?.[1];
  return name && idIn(decodeURIComponent(name));
}

function needsOfLambda(path: string, { region, account, functionAt }: Account): Need[] {
  const name = invokedBy(path);
  if (name)
    return [{ action: 'lambda:InvokeFunction', resource: `arn:aws:lambda:${region}:${account}:function:${name}` }];
  const resource = functionAt(path) ?? path;
  return [
    { action: 'lambda:InvokeFunctionUrl', resource, context: { 'lambda:FunctionUrlAuthType': 'AWS_IAM' } },
    { action: 'lambda:InvokeFunction', resource, context: { 'lambda:InvokedViaFunctionUrl': 'true' } },
  ];
}

const S3_ACTIONS: Record<string, string> = { GET: 's3:GetObject', HEAD: 's3:GetObject', PUT: 's3:PutObject' };

export async function needsOf({ service, method, path, target, body }: Call, place: Account): Promise<Need[]> {
  if (service === 'lambda') return needsOfLambda(path, place);
  if (service === 's3')
    return [{ action: S3_ACTIONS[method] ?? `s3:${method}`, resource: `arn:aws:s3:::${path.slice(1)}` }];
  const query = new Query(new URLSearchParams(target ? '' : body));
  const action = `${service === 'monitoring' ? 'cloudwatch' : service}:${target?.split('.').at(-1) ?? query.get('Action')}`;
  if (action === 'sts:GetCallerIdentity') return [];
  if (ON_EVERYTHING.test(action)) return [{ action, resource: '*' }];
  const needs = await (target ? needsOfJson(action, JSON.parse(body), place) : needsOfQuery(action, query, place));
  if (!needs) throw new Error(`The local IAM does not know what ${action} needs.`);
  return needs;
}
