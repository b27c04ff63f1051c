import { Duration, Stack } from 'aws-cdk-lib';
import { type IRole, PolicyStatement, type Role } from 'aws-cdk-lib/aws-iam';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { type Grants, ROLE_CHECK_SECONDS, roleCheckNameOf, STATE_MACHINE_ROLE } from '../lambdas/model/role-check.ts';
import type { KnownPermission } from '../lambdas/stages/check-role/check-role.ts';
import { bundleOf } from './bundles.ts';
import { documentVariablesOf, LAMBDA_SERVICE, newFunction } from './functions.ts';
import { LAUNCH_CHECKS, PARTITIONS } from './permissions.ts';
import type { Resources } from './resources.ts';
import { operationsOf, STAGE_NAMES, STAGES, type Stage } from './stages.ts';

type KnownGrants = Partial<Grants> & { permissions: KnownPermission[] };

function grantsOf(stage: Stage): KnownGrants {
  const { permissions = [], writes = ['runs'], lists = true } = STAGES[stage];
  const operations = operationsOf(stage);
  return {
    permissions: ['getItems', 'putItems', 'runCommand', ...(lists ? (['listItems'] as const) : []), ...permissions],
    partitionKeys: writes.map((name) => PARTITIONS[name]),
    operations,
    functions: permissions.includes('invokeFunctions') ? LAUNCH_CHECKS : [],
  };
}

/**
 * Gives each role a second function, which only tries the role's permissions. So nobody needs the right to assume a
 * role, or to invoke a stage, in order to prove a deployment.
 */
export function roleChecks(scope: Construct, resources: Resources) {
  const { table, tableKey, snapshots, queue, bus, stateMachine, functions, documents } = resources;
  const parent = new Construct(scope, 'RoleChecks');
  const code = Code.fromAsset(bundleOf('check-role'));
  const addCheck = (name: string, role: IRole | undefined, grants: KnownGrants, documentVariables = {}) =>
    newFunction(parent, name, resources, {
      description: `replank: tries the permissions of the role of ${name}, and changes nothing`,
      functionName: roleCheckNameOf(name),
      code,
      role,
      memorySize: 512,
      timeout: Duration.seconds(ROLE_CHECK_SECONDS),
      environment: {
        GRANTS: Stack.of(scope).toJsonString(grants),
        TABLE: table.tableName,
        TABLE_KEY: tableKey.secretArn,
        SNAPSHOT_BUCKET: snapshots.bucketName,
        QUEUE: queue.queueUrl,
        BUS: bus.eventBusName,
        STATE_MACHINE: stateMachine.stateMachineArn,
        ...documentVariables,
      },
    });

  for (const stage of STAGE_NAMES)
    addCheck(stage, functions[stage].role, grantsOf(stage), documentVariablesOf(stage, documents));

  const role = stateMachine.role as Role;
  role.assumeRolePolicy?.addStatements(
    new PolicyStatement({ actions: ['sts:AssumeRole'], principals: [LAMBDA_SERVICE] }),
  );
  const invoked = STAGE_NAMES.filter((stage) => stage !== 'dispatch' && stage !== 'approve');
  addCheck(STATE_MACHINE_ROLE, role, {
    permissions: ['invokeFunctions'],
    functions: invoked.map((stage) => functions[stage].functionName),
  });
}
