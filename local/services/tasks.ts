import * as z from 'zod';
import type { Iam } from '../iam/iam.ts';
import type { Template } from '../template.ts';
import type { Invoke } from './lambda.ts';

/** How the state machine calls a function: as its own role. */
export function tasks(template: Template, iam: Iam, invokeFunction: Invoke) {
  const [machine] = template.all('AWS::StepFunctions::StateMachine', z.object({ RoleArn: z.string() }));
  const { accessKeyId } = iam.assume(iam.roleOf(machine?.RoleArn ?? ''));
  const listeners = new Set<(state: unknown) => void>();
  const tell = <T>(state: T) => {
    for (const listener of listeners) listener(state);
    return state;
  };

  const invoke: Invoke = async (arn, event) => {
    const refusal = iam.refusalOf(accessKeyId, { action: 'lambda:InvokeFunction', resource: arn });
    if (refusal) throw Object.assign(new Error(refusal), { name: 'Lambda.AWSLambdaException' });
    return invokeFunction(arn, tell(event)).then(tell, (error: Error) => {
      tell({ Error: error.name, Cause: error.message });
      throw error;
    });
  };
  return {
    invoke,
    /** Hears each task's input, and its output or error, as an execution's history would have them. */
    subscribe: (listener: (state: unknown) => void) => void listeners.add(listener),
  };
}
