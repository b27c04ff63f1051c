import { Duration, Stack } from 'aws-cdk-lib';
import { type IRole, PolicyStatement, type Role } from 'aws-cdk-lib/aws-iam';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { difference } from 'es-toolkit';
import type { Permission } from '../core/api/permissions.ts';
import { type Grants, ROLE_CHECK_SECONDS, roleCheckNameOf, STATE_MACHINE_ROLE } from '../core/api/role-check.ts';
import { PARTITIONS } from '../core/run/partitions.ts';
import { bundleOf } from './bundles.ts';
import { documentVariablesOf, LAMBDA_SERVICE, newFunction } from './functions.ts';
import { CHECKS_OF_PLAN } from './permissions.ts';
import type { Resources } from './resources.ts';
import { OUTSIDE_WORKFLOW, operationsOf, partitionsOf, permissionsOf, STAGE_NAMES, type Stage } from './stages.ts';

type KnownGrants = Partial<Grants> & { permissions: Permission[] };

function grantsOf(stage: Stage, planOnly: boolean): KnownGrants {
  const permissions = permissionsOf(stage, planOnly);
  return {
    permissions,
    partitionKeys: partitionsOf(stage).map((name) => PARTITIONS[name]),
    operations: operationsOf(stage, planOnly),
    functions: permissions.includes('invokeFunctions') ? CHECKS_OF_PLAN : [],
  };
}

/**
 * Gives each role a second function, which only tests the role's permissions. `replank doctor` invokes these, so its
 * user needs no permission to assume a role or to invoke a stage.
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
    addCheck(stage, functions[stage].role, grantsOf(stage, resources.planOnly), documentVariablesOf(stage, documents));

  const role = stateMachine.role as Role;
  role.assumeRolePolicy?.addStatements(
    new PolicyStatement({ actions: ['sts:AssumeRole'], principals: [LAMBDA_SERVICE] }),
  );
  const invoked = difference(STAGE_NAMES, OUTSIDE_WORKFLOW);
  addCheck(STATE_MACHINE_ROLE, role, {
    permissions: ['invokeFunctions'],
    functions: invoked.map((stage) => functions[stage].functionName),
  });
}
