import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Choice, Condition, Fail, JsonPath, type State, Succeed, Wait, WaitTime } from 'aws-cdk-lib/aws-stepfunctions';
import type { Construct } from 'constructs';
import { PROCEDURES } from '../core/procedures/procedures.ts';
import { type Direction, STEP_KINDS, STEPS, type StepKind, type StepStage, titleOf } from '../core/procedures/steps.ts';
import { transitionsIn } from '../core/procedures/transitions.ts';
import { ERRORS } from '../core/run/errors.ts';
import { ending } from './ending.ts';
import { catchInto, invoke } from './task.ts';

export type WorkflowStage = StepStage | 'accept' | 'rollback';

const TRANSITIONS = transitionsIn(PROCEDURES);
const ROLLBACK_STEPS = STEP_KINDS.filter((kind) => STEPS[kind].traits.includes('rollback'));

const isNext = (next: string) => Condition.stringEquals('$.next', next);

/** The whole workflow. Returns its first state. */
export function workflow(scope: Construct, functions: Record<WorkflowStage, IFunction>) {
  const end = ending(scope);
  const stop = (name: string) => new Fail(scope, name, { error: name, causePath: '$.caught.Cause' });
  const refused = stop('Refused');
  const unrecorded = stop('Could not record the outcome');

  const finish = invoke(scope, STEPS.finish.title, functions.finish);
  catchInto(finish, unrecorded).next(end);
  const decide = invoke(scope, 'Decide how to go on', functions.rollback);
  catchInto(decide, unrecorded);
  // A rollback's steps are chosen when it begins, in any order, so they all lead back to one Choice.
  const whichStepBack = new Choice(scope, 'Which step back?');

  const states = new Map<string, State>([[STEPS.finish.title, finish]]);
  const branch = (choice: Choice, direction: Direction, kinds: StepKind[]) => {
    for (const kind of kinds) choice.when(isNext(kind), step(kind, direction));
    return choice;
  };

  /** The states of one step: its Task, and the loop that calls the Task again while the step waits. */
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
    if (title === titleOf(kind, 'forward'))
      branch(choice, 'forward', [...(TRANSITIONS.get(kind) ?? [])]).otherwise(decide);
    else choice.when(isNext('decide'), decide).when(isNext('hand-over'), decide).otherwise(whichStepBack);
    task.next(choice);
    return task;
  }

  // An execution keeps the definition that it began with, and a deployment may since have brought a new kind of step.
  const handedOver = new Succeed(scope, 'Handed over');
  const outdated = invoke(scope, 'Make way for a newer workflow', functions.rollback, {
    state: JsonPath.entirePayload,
    isOutdated: true,
  });
  catchInto(outdated, unrecorded).next(
    new Choice(scope, 'Made way?').when(isNext('hand-over'), handedOver).otherwise(end),
  );

  // A new execution may find its run at any step.
  const whichStep = branch(new Choice(scope, 'Which step?'), 'forward', [...TRANSITIONS.keys()]).otherwise(outdated);
  branch(whichStepBack, 'back', ROLLBACK_STEPS).otherwise(outdated);
  decide.next(
    new Choice(scope, 'Which way?')
      .when(isNext('hand-over'), handedOver)
      .when(Condition.stringEquals('$.direction', 'back'), whichStepBack)
      .otherwise(whichStep),
  );

  // This Task has no Catch. If it fails there is no run to roll back, and the execution ends with the error.
  const accept = invoke(scope, 'Accept request', functions.accept, {
    startedAt: JsonPath.executionStartTime,
    request: JsonPath.entirePayload,
  });
  return accept.next(
    new Choice(scope, 'Cluster taken?')
      .when(isNext('decide'), decide)
      .when(Condition.stringEquals('$.state', 'running'), whichStep)
      .otherwise(end),
  );
}
