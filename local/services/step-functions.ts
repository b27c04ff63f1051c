import { type RunOptions, StateMachine } from 'aws-local-stepfunctions';
import { z } from 'zod';
import { messageOf } from '../../lambdas/model/errors.ts';
import { ServiceError } from '../service-error.ts';
import type { Template } from '../template.ts';
import { action, type JsonService } from './json-service.ts';
import type { Invoke } from './lambda.ts';

// The engine needs Promise.withResolvers, which Node 20 lacks.
if (!('withResolvers' in Promise)) {
  Object.assign(Promise, {
    withResolvers() {
      const settle = {};
      const promise = new Promise((resolve, reject) => Object.assign(settle, { resolve, reject }));
      return { promise, ...settle };
    },
  });
}

const Tasks = z.object({ States: z.record(z.string(), z.object({ Resource: z.string().optional() })) });
type Handlers = NonNullable<RunOptions['overrides']>['taskResourceLocalHandlers'];

interface Execution {
  input: string;
  status: 'RUNNING' | 'SUCCEEDED' | 'FAILED';
  output?: string;
  cause?: string;
}

/** The synthesized state machine, run by aws-local-stepfunctions. Executions end with this process. */
export function stepFunctions(template: Template, invoke: Invoke) {
  const machines = template.all('AWS::StepFunctions::StateMachine', z.object({ DefinitionString: z.string() }));
  const executions = new Map<string, Execution>();

  function start(definitionText: string, Id: string, input: string) {
    const definition = JSON.parse(definitionText);
    const tasks = Object.entries(Tasks.parse(definition).States).flatMap(([name, { Resource }]) =>
      Resource ? [[name, (event: unknown) => invoke(Resource, event)]] : [],
    );
    const { result } = new StateMachine(definition).run(JSON.parse(input), {
      context: { Execution: { Id, StartTime: new Date().toISOString() } },
      overrides: { taskResourceLocalHandlers: Object.fromEntries(tasks) as Handlers },
    });
    executions.set(Id, { input, status: 'RUNNING' });
    result.then(
      (output) => executions.set(Id, { input, status: 'SUCCEEDED', output: JSON.stringify(output) }),
      (error) => executions.set(Id, { input, status: 'FAILED', cause: messageOf(error) }),
    );
  }

  const actions: JsonService = {
    ListStateMachines: () => ({ stateMachines: machines.map(({ id, arn }) => ({ name: id, stateMachineArn: arn })) }),
    StartExecution: action(
      { stateMachineArn: z.string(), name: z.string().max(80).optional(), input: z.string().default('{}') },
      ({ stateMachineArn, name = crypto.randomUUID(), input }) => {
        const machine = machines.find(({ arn }) => arn === stateMachineArn);
        if (!machine) throw new ServiceError('StateMachineDoesNotExist', stateMachineArn);
        const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
        const earlier = executions.get(executionArn);
        if (!earlier) start(machine.DefinitionString, executionArn, input);
        else if (earlier.status !== 'RUNNING' || earlier.input !== input)
          throw new ServiceError('ExecutionAlreadyExists', name);
        return { executionArn, startDate: Date.now() / 1000 };
      },
    ),
    DescribeExecution: action({ executionArn: z.string() }, ({ executionArn }) => {
      const execution = executions.get(executionArn);
      if (!execution) throw new ServiceError('ExecutionDoesNotExist', executionArn);
      return { executionArn, ...execution };
    }),
    ListExecutions: () => ({
      executions: [...executions].map(([executionArn, { status }]) => ({ executionArn, status })),
    }),
  };
  return { actions, isBusy: () => [...executions.values()].some(({ status }) => status === 'RUNNING') };
}
