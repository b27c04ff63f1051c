import { type RunOptions, StateMachine } from 'aws-local-stepfunctions';
import { z } from 'zod';
import { messageOf } from '../../lambdas/model/errors.ts';
import { EXECUTION_ENDED } from '../../lambdas/model/message.ts';
import { ServiceError } from '../service-error.ts';
import type { Template } from '../template.ts';
import type { VirtualClock } from '../virtual-clock.ts';
import type { Entry } from './events.ts';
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
/** What Step Functions would add to an execution's history: for a Task with its Choice, and for a Wait. */
const EVENTS = { call: 7, wait: 2 };
type Handlers = NonNullable<RunOptions['overrides']>['taskResourceLocalHandlers'];

interface Execution {
  input: string;
  status: 'RUNNING' | 'SUCCEEDED' | 'FAILED' | 'ABORTED';
  output?: string;
  cause?: string;
  events: number;
  stop?(): void;
}

/** The synthesized state machine, run by aws-local-stepfunctions. Executions end with this process. */
export function stepFunctions(
  template: Template,
  invoke: Invoke,
  announce: (entry: Entry) => void,
  clock?: VirtualClock,
) {
  const machines = template.all('AWS::StepFunctions::StateMachine', z.object({ DefinitionString: z.string() }));
  const executions = new Map<string, Execution>();

  /** On a virtual clock the engine does not pause, so the time that it would have paused is skipped here. */
  async function call(execution: Execution, functionArn: string, event: unknown) {
    const waited = Waiting.safeParse(event).data?.state.waitSeconds ?? 0;
    execution.events += EVENTS.call + (waited > 0 ? EVENTS.wait : 0);
    await clock?.skip(waited);
    return invoke(functionArn, event).catch(async (error: unknown) => {
      await clock?.skip(RETRY_SECONDS);
      throw error;
    });
  }

  function start({ DefinitionString, arn }: (typeof machines)[number], Id: string, input: string) {
    const execution: Execution = { input, status: 'RUNNING', events: 0 };
    function end(ending: Pick<Execution, 'status' | 'output' | 'cause'>) {
      if (execution.status !== 'RUNNING') return;
      Object.assign(execution, ending);
      const Detail = JSON.stringify({ executionArn: Id, stateMachineArn: arn, status: ending.status });
      announce({ EventBusName: 'default', Source: 'aws.states', DetailType: EXECUTION_ENDED, Detail });
    }
    const definition = JSON.parse(DefinitionString);
    const states = Object.entries(Tasks.parse(definition).States);
    const tasks = states.flatMap(([name, { Resource }]) =>
      Resource
        ? [
            [
              name,
              (event: unknown) =>
                execution.status === 'RUNNING' ? call(execution, Resource, event) : new Promise(() => {}),
            ],
          ]
        : [],
    );
    const noPauses = clock && Object.fromEntries(states.map(([name]) => [name, 0]));
    const { result, abort } = new StateMachine(definition).run(JSON.parse(input), {
      context: { Execution: { Id, StartTime: new Date().toISOString() } },
      overrides: {
        taskResourceLocalHandlers: Object.fromEntries(tasks) as Handlers,
        waitTimeOverrides: noPauses,
        retryIntervalOverrides: noPauses,
      },
    });
    // As on AWS, a function that is at work goes on.
    execution.stop = () => {
      end({ status: 'ABORTED' });
      abort();
    };
    executions.set(Id, execution);
    result.then(
      (output) => end({ status: 'SUCCEEDED', output: JSON.stringify(output) }),
      (error) => end({ status: 'FAILED', cause: messageOf(error) }),
    );
  }

  function named(executionArn: string) {
    const execution = executions.get(executionArn);
    if (!execution) throw new ServiceError('ExecutionDoesNotExist', executionArn);
    return execution;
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
        if (!earlier) start(machine, executionArn, input);
        else if (earlier.status !== 'RUNNING' || earlier.input !== input)
          throw new ServiceError('ExecutionAlreadyExists', name);
        return { executionArn, startDate: Date.now() / 1000 };
      },
    ),
    DescribeExecution: action({ executionArn: z.string() }, ({ executionArn }) => ({
      executionArn,
      ...named(executionArn),
    })),
    StopExecution: action({ executionArn: z.string() }, ({ executionArn }) => {
      named(executionArn).stop?.();
      return { stopDate: Date.now() / 1000 };
    }),
    ListExecutions: () => ({
      executions: [...executions].map(([executionArn, { status }]) => ({ executionArn, status })),
    }),
  };
  return {
    actions,
    longestHistory: () => Math.max(0, ...[...executions.values()].map(({ events }) => events)),
    isBusy: () => [...executions.values()].some(({ status }) => status === 'RUNNING'),
  };
}
