import { ArnFormat, Stack } from 'aws-cdk-lib';
import type { CommonGrantOptions } from 'aws-cdk-lib/aws-iam';
import { CLUSTER_PARAMETERS, DEPLOYMENT_PARAMETER } from '../core/api/cluster-settings.ts';
import { roleCheckNameOf } from '../core/api/role-check.ts';
import type { Resources } from './resources.ts';

type Allowance = Omit<CommonGrantOptions, 'grantee'>;

/** What people may do. An operator and an approver can each read, and neither can do the other's part. */
export function accessTo({ table, stateMachine, queue, functions }: Resources) {
  const stack = Stack.of(table);
  const parameter = (name: string) =>
    stack.formatArn({ service: 'ssm', resource: 'parameter', resourceName: name.slice(1) });
  const executions = stack.formatArn({
    service: 'states',
    resource: 'execution',
    resourceName: `${stateMachine.stateMachineName}:*`,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  const read: Allowance[] = [
    { actions: ['ssm:GetParameter'], resourceArns: [DEPLOYMENT_PARAMETER, `${CLUSTER_PARAMETERS}*`].map(parameter) },
    { actions: ['dynamodb:GetItem', 'dynamodb:Query'], resourceArns: [table.tableArn] },
    { actions: ['states:DescribeExecution'], resourceArns: [executions] },
  ];
  const roleChecks = stack.formatArn({
    service: 'lambda',
    resource: 'function',
    resourceName: roleCheckNameOf('*'),
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  const operate: Allowance[] = [
    ...read,
    { actions: ['sqs:SendMessage'], resourceArns: [queue.queueArn] },
    { actions: ['lambda:InvokeFunction'], resourceArns: [roleChecks] },
  ];
  const approve: Allowance[] = [
    ...read,
    {
      actions: ['lambda:InvokeFunctionUrl'],
      resourceArns: [functions.approve.functionArn],
      conditions: { StringEquals: { 'lambda:FunctionUrlAuthType': 'AWS_IAM' } },
    },
    // Whoever could invoke the function directly could write any name into its event.
    {
      actions: ['lambda:InvokeFunction'],
      resourceArns: [functions.approve.functionArn],
      conditions: { Bool: { 'lambda:InvokedViaFunctionUrl': 'true' } },
    },
  ];
  return { read, operate, approve };
}
