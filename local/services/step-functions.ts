import { type RunOptions, StateMachine } from 'aws-local-stepfunctions';
import { z } from 'zod';
import { messageOf } from '../../lambdas/model/errors.ts';
import { ServiceError } from '../service-error.ts';
import type { Template } from '../template.ts';
import type { VirtualClock } from '../virtual-clock.ts';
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
const Waiting = z.object({ state: z.object({ waiting: z.literal(true), waitSeconds: z.number() }) });
const RETRY_SECONDS = 2;
type Handlers = NonNullable<RunOptions['overrides']>['taskResourceLocalHandlers'];

interface Execution {
  input: string;
  status: 'RUNNING' | 'SUCCEEDED' | 'FAILED';
  output?: string;
  cause?: string;
}

/** The synthesized state machine, run by aws-local-stepfunctions. Executions end with this process. */
export function stepFunctions(template: Template, invoke: Invoke, clock?: VirtualClock) {
  const machines = template.all('AWS::StepFunctions::StateMachine', z.object({ DefinitionString: z.string() }));
  const executions = new Map<string, Execution>();

  /** On a virtual clock the engine does not pause, so the time that it would have paused is skipped here. */
  async function call(functionArn: string, event: unknown) {
    await clock?.skip(Waiting.safeParse(event).data?.state.waitSeconds ?? 0);
    return invoke(functionArn, event).catch(async (error: unknown) => {
      await clock?.skip(RETRY_SECONDS);
      throw error;
    });
  }

  function start(definitionText: string, Id: string, input: string) {
    const definition = JSON.parse(definitionText);
    const states = Object.entries(Tasks.parse(definition).States);
    const tasks = states.flatMap(([name, { Resource }]) =>
      Resource ? [[name, (event: unknown) => call(Resource, event)]] : [],
    );
    const noPauses = clock && Object.fromEntries(states.map(([name]) => [name, 0]));
    const { result } = new StateMachine(definition).run(JSON.parse(input), {
      context: { Execution: { Id, StartTime: new Date().toISOString() } },
      overrides: {
        taskResourceLocalHandlers: Object.fromEntries(tasks) as Handlers,
        waitTimeOverrides: noPauses,
        retryIntervalOverrides: noPauses,
      },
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
