import { Duration } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { JsonPath, type State, TaskInput, Timeout } from 'aws-cdk-lib/aws-stepfunctions';
import { LambdaInvoke } from 'aws-cdk-lib/aws-stepfunctions-tasks';
import type { Construct } from 'constructs';
import { CALL_SECONDS } from '../core/run/lease.ts';
import { RETRIES } from './retries.ts';

export const FUNCTION_TIMEOUT = Duration.seconds(CALL_SECONDS);

/** Calls a stage with the execution's identity and, by default, its state. The answer becomes the state. */
export function invoke(
  scope: Construct,
  name: string,
  lambdaFunction: IFunction,
  payload: object = { state: JsonPath.entirePayload },
) {
  const task = new LambdaInvoke(scope, name, {
    lambdaFunction,
    payload: TaskInput.fromObject({ execution: JsonPath.executionId, ...payload }),
    payloadResponseOnly: true,
    retryOnServiceExceptions: false,
    taskTimeout: Timeout.duration(FUNCTION_TIMEOUT.plus(Duration.seconds(30))),
  });
  for (const retry of RETRIES) task.addRetry(retry);
  return task;
}

export const catchInto = (task: LambdaInvoke, next: State, errors?: string[]) =>
  task.addCatch(next, { errors, resultPath: '$.caught' });
