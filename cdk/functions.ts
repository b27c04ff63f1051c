import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Architecture, Code, type FunctionOptions, Function as Lambda, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { documentVariable } from '../lambdas/hosts/operations.ts';
import { FUNCTION_TIMEOUT } from '../statemachine/task.ts';
import { bundleOf } from './bundles.ts';
import { grantKeyUse } from './encryption.ts';
import type { Resources } from './resources.ts';
import { operationsOf, STAGE_NAMES, STAGES, type Stage } from './stages.ts';
import { DISPATCH_TIMEOUT } from './triggers.ts';

/** A function with a role of its own, which at first may only write to replank's log group. */
export function newFunction(
  scope: Construct,
  id: string,
  { logGroup, key }: Pick<Resources, 'logGroup' | 'key'>,
  options: FunctionOptions & { code: Code },
) {
  const role = new Role(scope, `${id}-role`, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  logGroup.grantWrite(role);
  if (key) grantKeyUse(scope, key, role);
  return new Lambda(scope, id, {
    handler: 'index.handler',
    runtime: Runtime.NODEJS_24_X,
    architecture: Architecture.ARM_64,
    role,
    logGroup,
    environmentEncryption: options.environment && key,
    ...options,
  });
}

/** One function for each stage, which is told the table and the documents that it sends. */
export function stageFunctions(
  scope: Construct,
  shared: Pick<Resources, 'logGroup' | 'key' | 'table' | 'tableKey' | 'documents'>,
) {
  const parent = new Construct(scope, 'Stages');
  const entries = STAGE_NAMES.map((stage) => {
    const { permissions = [], megabytes = 512 } = STAGES[stage];
    const lambda = newFunction(parent, stage, shared, {
      description: `replank: ${stage}`,
      code: Code.fromAsset(bundleOf(stage)),
      memorySize: megabytes,
      timeout: stage === 'dispatch' ? DISPATCH_TIMEOUT : FUNCTION_TIMEOUT,
      environment: {
        TABLE: shared.table.tableName,
        ...(permissions.includes('readTableKey') && { TABLE_KEY: shared.tableKey.secretArn }),
        ...Object.fromEntries(operationsOf(stage).map((name) => [documentVariable(name), shared.documents[name].ref])),
      },
    });
    return [stage, lambda];
  });
  return Object.fromEntries(entries) as Record<Stage, Lambda>;
}
