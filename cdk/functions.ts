import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Architecture, Code, type FunctionOptions, Function as Lambda, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { mapValues } from 'es-toolkit';
import { INVENTORY_FUNCTION } from '../core/api/inventory.ts';
import { documentVariable } from '../ssm/operations.ts';
import { FUNCTION_TIMEOUT } from '../statemachine/task.ts';
import { bundleOf } from './bundles.ts';
import { grantKeyUse } from './encryption.ts';
import type { Resources } from './resources.ts';
import { operationsOf, STAGES, type Stage } from './stages.ts';
import { DISPATCH_TIMEOUT } from './triggers.ts';

export const LAMBDA_SERVICE = new ServicePrincipal('lambda.amazonaws.com');

/** Creates a Lambda function that may write to replank's log group, with a new role unless `options` has one. */
export function newFunction(
  scope: Construct,
  id: string,
  { logGroup, key }: Pick<Resources, 'logGroup' | 'key'>,
  options: FunctionOptions & { code: Code },
) {
  const role = options.role ?? new Role(scope, `${id}-role`, { assumedBy: LAMBDA_SERVICE });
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

/** The environment variables that hold the names of the SSM documents that a stage sends. */
export const documentVariablesOf = (stage: Stage, documents: Resources['documents']) =>
  Object.fromEntries(operationsOf(stage).map((name) => [documentVariable(name), documents[name].ref]));

/** One Lambda function for each stage, whose environment names the table and the stage's SSM documents. */
export function stageFunctions(
  scope: Construct,
  shared: Pick<Resources, 'logGroup' | 'key' | 'table' | 'tableKey' | 'documents'>,
) {
  const parent = new Construct(scope, 'Stages');
  return mapValues(STAGES, ({ permissions = [], megabytes = 512 }, stage) =>
    newFunction(parent, stage, shared, {
      description: `replank: ${stage}`,
      functionName: stage === 'inventory' ? INVENTORY_FUNCTION : undefined,
      code: Code.fromAsset(bundleOf(stage)),
      memorySize: megabytes,
      timeout: stage === 'dispatch' ? DISPATCH_TIMEOUT : FUNCTION_TIMEOUT,
      environment: {
        TABLE: shared.table.tableName,
        ...(permissions.includes('readTableKey') && { TABLE_KEY: shared.tableKey.secretArn }),
        ...documentVariablesOf(stage, shared.documents),
      },
    }),
  );
}
