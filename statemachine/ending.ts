import { Choice, Condition, Fail, Succeed } from 'aws-cdk-lib/aws-stepfunctions';
import type { Construct } from 'constructs';
import type { FinalState } from '../core/api/state-changes.ts';

const FAILURES: Partial<Record<FinalState, string>> = {
  blocked: 'Blocked',
  parked: 'Parked',
  'rolled-back': 'Rolled back',
  aborted: 'Aborted',
};

/** The execution ends as its run did, with the run's message as the cause. */
export function ending(scope: Construct) {
  const is = (state: string) => Condition.stringEquals('$.state', state);
  const fail = (name: string) => new Fail(scope, name, { error: name, causePath: '$.message' });
  const choice = new Choice(scope, 'How did it end?')
    .when(is('succeeded'), new Succeed(scope, 'Upgraded'))
    .when(is('restored'), new Succeed(scope, 'Restored'))
    .when(is('backed-up'), new Succeed(scope, 'Backed up'))
    .when(is('planned'), new Succeed(scope, 'Planned'));
  for (const [state, name] of Object.entries(FAILURES)) choice.when(is(state), fail(name));
  return choice.otherwise(fail('Halted'));
}
