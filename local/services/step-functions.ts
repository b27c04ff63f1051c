import { type RunOptions, StateMachine } from 'aws-local-stepfunctions';
import { isJSON } from 'es-toolkit';
import * as z from 'zod';
import { EXECUTION_ENDED } from '../../core/api/queue-message.ts';
import { messageOf } from '../../core/run/errors.ts';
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
/** The history events that Step Functions would record for a Task with its Choice, and for a Wait. */
const EVENTS = { call: 7, wait: 2 };
/** The size limit of an execution's input and of a Task's result. */
const MAX_BYTES = 262_144;
/** On a virtual clock, the first DescribeExecution within this time of an execution's end still says RUNNING. */
const STALE_MS = 2000;
type Handlers = NonNullable<RunOptions['overrides']>['taskResourceLocalHandlers'];

interface Execution {
  input: string;
  status: 'RUNNING' | 'SUCCEEDED' | 'FAILED' | 'ABORTED';
  output?: string;
  cause?: string;
  events: number;
  staleUntil?: number;
  stop?(ending: Ending): void;
}
type Ending = Pick<Execution, 'status' | 'output' | 'cause'>;

/** The synthesized state machine, run by aws-local-stepfunctions. Executions end with this process. */
export function stepFunctions(
  template: Template,
  invoke: Invoke,
  publish: (entry: Entry) => void,
  clock?: VirtualClock,
) {
  const machines = template.all('AWS::StepFunctions::StateMachine', z.object({ DefinitionString: z.string() }));
  const executions = new Map<string, Execution>();

  /** On a virtual clock the engine does not sleep in waits and retries, so this advances the clock by that time. */
  async function call(execution: Execution, functionArn: string, event: unknown) {
    const waited = Waiting.safeParse(event).data?.state.waitSeconds ?? 0;
    execution.events += EVENTS.call + (waited > 0 ? EVENTS.wait : 0);
    await clock?.skip(waited);
    const result = await invoke(functionArn, event).catch(async (error: unknown) => {
      await clock?.skip(RETRY_SECONDS);
      throw error;
    });
    if (Buffer.byteLength(JSON.stringify(result)) <= MAX_BYTES) return result;
    // As on AWS, a Retry or Catch on States.ALL does not handle this error.
    execution.stop?.({ status: 'FAILED', cause: 'States.DataLimitExceeded' });
    return new Promise(() => {});
  }

  function start({ DefinitionString, arn }: (typeof machines)[number], Id: string, input: string) {
    const execution: Execution = { input, status: 'RUNNING', events: 0 };
    function end(ending: Ending) {
      if (execution.status !== 'RUNNING') return;
      Object.assign(execution, ending, { staleUntil: clock && clock.now() + STALE_MS });
      const Detail = JSON.stringify({ executionArn: Id, stateMachineArn: arn, status: ending.status });
      publish({ EventBusName: 'default', Source: 'aws.states', DetailType: EXECUTION_ENDED, Detail });
    }
    const definition = JSON.parse(DefinitionString);
    const states = Object.entries(Tasks.parse(definition).States);
    const handlerOf = (functionArn: string) => (event: unknown) =>
      execution.status === 'RUNNING' ? call(execution, functionArn, event) : new Promise(() => {});
    const tasks = states.flatMap(([name, { Resource }]) => (Resource ? [[name, handlerOf(Resource)]] : []));
    const noPauses = clock && Object.fromEntries(states.map(([name]) => [name, 0]));
    const { result, abort } = new StateMachine(definition).run(JSON.parse(input), {
      context: { Execution: { Id, StartTime: new Date().toISOString() } },
      overrides: {
        taskResourceLocalHandlers: Object.fromEntries(tasks) as Handlers,
        waitTimeOverrides: noPauses,
        retryIntervalOverrides: noPauses,
      },
    });
    // As on AWS, stopping an execution does not stop a function that is running.
    execution.stop = (ending) => {
      end(ending);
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
        // AWS allows a few more characters, but does not log an execution whose name contains them.
        if (!/^[\w-]+$/.test(name)) throw new ServiceError('InvalidName', name);
        if (Buffer.byteLength(input) > MAX_BYTES)
          throw new ServiceError('ValidationException', 'The input is too long');
        if (!isJSON(input)) throw new ServiceError('InvalidExecutionInput', 'The input is not JSON');
        const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
        const earlier = executions.get(executionArn);
        if (!earlier) start(machine, executionArn, input);
        else if (earlier.status !== 'RUNNING' || earlier.input !== input)
          throw new ServiceError('ExecutionAlreadyExists', name);
        return { executionArn, startDate: Date.now() / 1000 };
      },
    ),
    DescribeExecution: action({ executionArn: z.string() }, ({ executionArn }) => {
      const execution = named(executionArn);
      const { input, status, output, cause, staleUntil = 0 } = execution;
      execution.staleUntil = undefined;
      const isStale = clock && clock.now() < staleUntil;
      return { executionArn, input, ...(isStale ? { status: 'RUNNING' } : { status, output, cause }) };
    }),
    StopExecution: action({ executionArn: z.string() }, ({ executionArn }) => {
      named(executionArn).stop?.({ status: 'ABORTED' });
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
