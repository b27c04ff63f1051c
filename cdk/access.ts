/** What people and pipelines can be allowed. An operator cannot approve, and an approver cannot operate. */

import { Stack } from 'aws-cdk-lib';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { CommonGrantOptions } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { CLUSTER_PARAMETERS, DEPLOYMENT_PARAMETER } from '../core/api/cluster-settings.ts';
import { APPROVAL_URL_PARAMETERS, type GrantName, sourceFor } from '../core/api/grants.ts';
import { roleCheckNameOf } from '../core/api/role-check.ts';
import { colonArn } from './arns.ts';
import type { Resources } from './resources.ts';

export type GrantOptions = Omit<CommonGrantOptions, 'grantee'>;

/** Every other grant includes this one. */
export function toRead({ table, stateMachine, functions }: Resources): GrantOptions[] {
  const stack = Stack.of(table);
  const parameters = [DEPLOYMENT_PARAMETER, `${CLUSTER_PARAMETERS}*`, `${APPROVAL_URL_PARAMETERS}*`].map((name) =>
    stack.formatArn({ service: 'ssm', resource: 'parameter', resourceName: name.slice(1) }),
  );
  const executions = colonArn(stack, 'states', 'execution', `${stateMachine.stateMachineName}:*`);
  return [
    { actions: ['ssm:GetParameter'], resourceArns: parameters },
    { actions: ['dynamodb:GetItem', 'dynamodb:Query'], resourceArns: [table.tableArn] },
    { actions: ['states:DescribeExecution'], resourceArns: [executions] },
    { actions: ['lambda:InvokeFunction'], resourceArns: [functions.inventory.functionArn] },
  ];
}

export const toOperateEveryCluster = ({ queue }: Resources): GrantOptions[] => [
  { actions: ['sqs:SendMessage'], resourceArns: [queue.queueArn] },
  {
    actions: ['lambda:InvokeFunction'],
    resourceArns: [colonArn(Stack.of(queue), 'lambda', 'function', roleCheckNameOf('*'))],
  },
];

export function toSendUnder(bus: IEventBus, grants: GrantName[], clusters: string[]): GrantOptions[] {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: IAM fills this in.
  const sources = grants.flatMap((grant) => clusters.map((cluster) => sourceFor(grant, cluster, '${aws:userid}')));
  // One call can carry several events, and every one of them has to have such a source.
  const conditions = { 'ForAllValues:StringLike': { 'events:source': sources }, Null: { 'events:source': 'false' } };
  return [{ actions: ['events:PutEvents'], resourceArns: [bus.eventBusArn], conditions }];
}

/** `functions` are the approval function, or its aliases for named clusters. */
export function toApproveThrough(functions: IFunction[]): GrantOptions[] {
  const resourceArns = functions.map(({ functionArn }) => functionArn);
  return [
    {
      actions: ['lambda:InvokeFunctionUrl'],
      resourceArns,
      conditions: { StringEquals: { 'lambda:FunctionUrlAuthType': 'AWS_IAM' } },
    },
    // Allowed only through the function URL: a direct invocation could put any approver's name in the event.
    {
      actions: ['lambda:InvokeFunction'],
      resourceArns,
      conditions: { Bool: { 'lambda:InvokedViaFunctionUrl': 'true' } },
    },
  ];
}
