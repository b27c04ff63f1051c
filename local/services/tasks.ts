import * as z from 'zod';
import type { Iam } from '../iam/iam.ts';
import type { Template } from '../template.ts';
import { subscribers } from './events.ts';
import type { Invoke } from './lambda.ts';

/** Invokes functions for the state machine's Task states, with the permissions of the state machine's role. */
export function tasks(template: Template, iam: Iam, invokeFunction: Invoke) {
  const [machine] = template.all('AWS::StepFunctions::StateMachine', z.object({ RoleArn: z.string() }));
  if (!machine) throw new Error('The stack has no state machine.');
  const { accessKeyId } = iam.assume(iam.roleOf(machine.RoleArn));
  const { publish, subscribe } = subscribers<unknown>();

  const invoke: Invoke = async (arn, event) => {
    const refusal = iam.refusalOf(accessKeyId, { action: 'lambda:InvokeFunction', resource: arn });
    if (refusal) throw Object.assign(new Error(refusal), { name: 'Lambda.AWSLambdaException' });
    return invokeFunction(arn, publish(event)).then(publish, (error: Error) => {
      publish({ Error: error.name, Cause: error.message });
      throw error;
    });
  };
  return {
    invoke,
    /** Subscribes to each task's input, and its output or error, as an execution's history would show them. */
    subscribe,
  };
}
