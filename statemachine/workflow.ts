import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Choice, Condition, Fail, JsonPath, type State, Succeed, Wait, WaitTime } from 'aws-cdk-lib/aws-stepfunctions';
import type { Construct } from 'constructs';
import { type Direction, STEPS, type StepKind, type StepStage, titleOf } from '../core/procedures/steps.ts';
import { ERRORS } from '../core/run/errors.ts';
import { ending } from './ending.ts';
import { BACK } from './fragments/back.ts';
import { FORWARD } from './fragments/forward.ts';
import { catchInto, invoke } from './task.ts';

export type WorkflowStage = StepStage | 'accept' | 'rollback';

const EDGES = { forward: FORWARD, back: BACK };

/** The whole workflow. Returns its first state. */
export function workflow(scope: Construct, functions: Record<WorkflowStage, IFunction>) {
  const end = ending(scope);
  const stop = (name: string) => new Fail(scope, name, { error: name, causePath: '$.caught.Cause' });
  const refused = stop('Refused');
  const stranded = stop('Could not record the outcome');

  const finish = invoke(scope, STEPS.finish.title, functions.finish);
  catchInto(finish, stranded).next(end);
  const decide = invoke(scope, 'Decide how to go on', functions.rollback);
  catchInto(decide, stranded);

  const states = new Map<string, State>([[STEPS.finish.title, finish]]);
  const branch = (choice: Choice, direction: Direction, kinds: StepKind[]) => {
    for (const kind of kinds) choice.when(Condition.stringEquals('$.next', kind), step(kind, direction));
    return choice;
  };

  /** One step: its task, and the loop that calls it again while it waits. */
  function step(kind: StepKind, direction: Direction): State {
    const title = titleOf(kind, direction);
    const known = states.get(title);
    if (known) return known;
    const task = invoke(scope, title, functions[STEPS[kind].stage]);
    states.set(title, task);
    catchInto(task, refused, [ERRORS.refused]);
    catchInto(task, decide);

    const wait = new Wait(scope, `${title}: wait`, { time: WaitTime.secondsPath('$.waitSeconds') }).next(task);
    const choice = new Choice(scope, `${title}: done?`).when(Condition.booleanEquals('$.waiting', true), wait);
    task.next(branch(choice, direction, EDGES[direction].get(kind) ?? []).otherwise(decide));
    return task;
  }

  // An execution keeps the definition that it began with, and a deployment may since have brought a new kind of step.
  const handedOver = new Succeed(scope, 'Handed over');
  const isHandedOver = Condition.stringEquals('$.next', 'hand-over');
  const outdated = invoke(scope, 'Make way for a newer workflow', functions.rollback, {
    state: JsonPath.entirePayload,
    isOutdated: true,
  });
  catchInto(outdated, stranded).next(new Choice(scope, 'Made way?').when(isHandedOver, handedOver).otherwise(end));

  const start = step('plan', 'forward');
  // A new execution may find its run at any step.
  const anyStep = (name: string, direction: Direction) =>
    branch(new Choice(scope, name), direction, [...EDGES[direction].keys(), 'finish']).otherwise(outdated);
  decide.next(
    new Choice(scope, 'Which way?')
      .when(isHandedOver, handedOver)
      .when(Condition.stringEquals('$.direction', 'back'), anyStep('Which step back?', 'back'))
      .otherwise(anyStep('Which step?', 'forward')),
  );

  // No Catch: if this fails there is no run to take back, and the execution ends with the error as it is.
  const accept = invoke(scope, 'Accept request', functions.accept, {
    startedAt: JsonPath.executionStartTime,
    request: JsonPath.entirePayload,
  });
  const taken = new Choice(scope, 'Cluster taken?');
  taken.when(Condition.stringEquals('$.next', 'decide'), decide);
  taken.when(Condition.stringEquals('$.next', 'diagnose'), step('diagnose', 'forward'));
  taken.when(Condition.stringEquals('$.state', 'running'), start).otherwise(end);
  return accept.next(taken);
}
