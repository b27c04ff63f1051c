import { Validations } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import type { Resources } from './resources.ts';

/** Acknowledges each cdk-nag AWS Solutions rule that replank breaks, so that an app that runs cdk-nag stays clean. */
export function acknowledgeExceptions(replank: IConstruct, { snapshots, stateMachine, tableKey }: Resources) {
  const except = (scope: IConstruct, rule: string, reason: string) =>
    Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
  except(
    replank,
    'IAM5',
    'Instances, groups, executions and snapshots do not exist at synthesis, and are narrowed by tag or prefix. AWS has no resource-level permissions for Describe calls. docs/security.md lists every statement.',
  );
  except(tableKey, 'SMG4', 'It is an encryption key and no credential. Rotating it would make stored runs unreadable.');
  except(replank, 'L1', 'Node 24 is the runtime that the bundles are tested on.');
  except(
    snapshots,
    'S1',
    "Access logs would take a second bucket. CloudTrail's data events record the same, with the caller, where an account turns them on.",
  );
  except(
    stateMachine,
    'SF1',
    "A Standard workflow keeps each execution's history for 90 days, and the journal keeps what was done for good. Delivering logs would need logs:PutResourcePolicy on every resource.",
  );
  except(stateMachine, 'SF2', "Every task is one function's call, and the history already times each.");
}
