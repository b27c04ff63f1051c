import { Stack } from 'aws-cdk-lib';
import type { CommonGrantOptions } from 'aws-cdk-lib/aws-iam';
import { CLUSTER_PARAMETERS, DEPLOYMENT_PARAMETER } from '../core/api/cluster-settings.ts';
import { roleCheckNameOf } from '../core/api/role-check.ts';
import { colonArn } from './arns.ts';
import type { Resources } from './resources.ts';

type GrantOptions = Omit<CommonGrantOptions, 'grantee'>;

/** The IAM grants for readers, operators and approvers. An operator cannot approve, and an approver cannot operate. */
export function accessTo({ table, stateMachine, queue, functions }: Resources) {
  const stack = Stack.of(table);
  const parameter = (name: string) =>
    stack.formatArn({ service: 'ssm', resource: 'parameter', resourceName: name.slice(1) });
  const executions = colonArn(stack, 'states', 'execution', `${stateMachine.stateMachineName}:*`);
  const read: GrantOptions[] = [
    { actions: ['ssm:GetParameter'], resourceArns: [DEPLOYMENT_PARAMETER, `${CLUSTER_PARAMETERS}*`].map(parameter) },
    { actions: ['dynamodb:GetItem', 'dynamodb:Query'], resourceArns: [table.tableArn] },
    { actions: ['states:DescribeExecution'], resourceArns: [executions] },
  ];
  const roleChecks = colonArn(stack, 'lambda', 'function', roleCheckNameOf('*'));
  const operate: GrantOptions[] = [
    ...read,
    { actions: ['sqs:SendMessage'], resourceArns: [queue.queueArn] },
    { actions: ['lambda:InvokeFunction'], resourceArns: [roleChecks] },
  ];
  const approve: GrantOptions[] = [
    ...read,
    {
      actions: ['lambda:InvokeFunctionUrl'],
      resourceArns: [functions.approve.functionArn],
      conditions: { StringEquals: { 'lambda:FunctionUrlAuthType': 'AWS_IAM' } },
    },
    // Allowed only through the function URL: a direct invocation could put any approver's name in the event.
    {
      actions: ['lambda:InvokeFunction'],
      resourceArns: [functions.approve.functionArn],
      conditions: { Bool: { 'lambda:InvokedViaFunctionUrl': 'true' } },
    },
  ];
  return { read, operate, approve };
}
