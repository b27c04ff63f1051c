import { once } from 'node:events';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import * as z from 'zod';
import type { Environment } from '../environment.ts';
import type { Template } from '../template.ts';
import { JOIN_CLOCK } from '../virtual-clock.ts';
import { JOIN_NETWORK } from './vpc.ts';

const Properties = z.object({
  Role: z.string(),
  VpcConfig: z.unknown().optional(),
  Timeout: z.number(),
  MemorySize: z.number().default(128),
  Environment: z.object({ Variables: z.record(z.string(), z.string()) }),
});

// This is plain JavaScript, because the worker thread runs without this process's TypeScript loader.
const RUNTIME = `
const { parentPort, workerData: { bundle, clock, endpoint, inVpc } } = require('node:worker_threads');
if (clock) {${JOIN_CLOCK}}
if (endpoint) {${JOIN_NETWORK}}
let peakBytes = 0;
const measure = () => {
  const { total_physical_size, external_memory, malloced_memory } = require('node:v8').getHeapStatistics();
  return (peakBytes = Math.max(peakBytes, total_physical_size + external_memory + malloced_memory));
};
const loaded = import(bundle);
parentPort.on('message', async ({ event, context, timeout }) => {
  const deadline = Date.now() + timeout;
  const sampling = setInterval(measure, 50);
  try {
    const result = await (await loaded).handler(event, { ...context, getRemainingTimeInMillis: () => deadline - Date.now() });
    parentPort.postMessage({ result: JSON.stringify(result ?? null), peakBytes: measure() });
  } catch (error) {
    parentPort.postMessage({ error: { name: error.name, message: error.message } });
  } finally {
    clearInterval(sampling);
  }
});`;

const Answer = z.union([
  z.object({ result: z.string(), peakBytes: z.number() }),
  z.object({ error: z.object({ name: z.string(), message: z.string() }) }),
]);

/** Runs the synthesized bundles, each in a thread that has only its function's environment. */
export function lambdaService(
  template: Template,
  runtimeEnvironment: (roleArn: string, functionId: string) => Record<string, string>,
  log: Writable,
  { clock, privateEndpoint }: Environment,
) {
  const functions = template.all('AWS::Lambda::Function', Properties).map((each) => ({
    ...each,
    env: { ...runtimeEnvironment(each.Role, each.id), ...each.Environment.Variables },
    idle: [] as Worker[],
    peakBytes: 0,
    longestResult: 0,
    calls: 0,
    seconds: 0,
  }));
  const workers = new Set<Worker>();

  function coldStart({ asset, env, VpcConfig }: (typeof functions)[number]) {
    const worker = new Worker(RUNTIME, {
      eval: true,
      execArgv: [],
      workerData: {
        bundle: pathToFileURL(join(asset, 'index.mjs')).href,
        clock: clock?.shared,
        endpoint: privateEndpoint && { address: privateEndpoint.address, port: privateEndpoint.port },
        inVpc: VpcConfig !== undefined,
      },
      env,
      stdout: true,
      stderr: true,
    });
    for (const stream of [worker.stdout, worker.stderr]) stream.on('data', (chunk) => log.write(chunk));
    worker.on('error', (error) => log.write(`${error}\n`));
    worker.once('exit', (code) => {
      workers.delete(worker);
      // The error makes an invocation in progress fail.
      worker.emit('error', new Error(`The function's runtime exited with ${code}.`));
    });
    workers.add(worker);
    return worker;
  }

  async function invoke(arn: string, event: unknown): Promise<unknown> {
    const lambda = functions.find((each) => each.arn === arn);
    if (!lambda) throw new Error(`The stack has no function ${arn}.`);
    const warm = lambda.idle.pop();
    const worker = warm && workers.has(warm) ? warm : coldStart(lambda);
    const timeout = lambda.Timeout * 1000;
    const context = { awsRequestId: crypto.randomUUID(), functionName: lambda.id, invokedFunctionArn: arn };
    // A call's duration is real time spent working plus virtual time spent sleeping.
    const now = () => Date.now() + (clock?.now() ?? 0);
    const calledAt = now();
    worker.postMessage({ event, context, timeout });
    const [message] = await once(worker, 'message', { signal: AbortSignal.timeout(timeout) }).catch(
      async (error: Error) => {
        await worker.terminate();
        throw Object.assign(new Error(error.message), {
          name: error.name === 'AbortError' ? 'Sandbox.Timedout' : 'Lambda.Unknown',
        });
      },
    );
    lambda.idle.push(worker);
    lambda.calls++;
    lambda.seconds += (now() - calledAt) / 1000;
    const answer = Answer.parse(message);
    if ('error' in answer) throw Object.assign(new Error(), answer.error);
    lambda.peakBytes = Math.max(lambda.peakBytes, answer.peakBytes);
    lambda.longestResult = Math.max(lambda.longestResult, answer.result.length);
    return JSON.parse(answer.result);
  }

  const busy = () => [...workers].filter((worker) => !functions.some(({ idle }) => idle.includes(worker)));
  const end = (some: Worker[]) => Promise.all(some.map((worker) => worker.terminate()));
  return {
    invoke,
    /** Ends every invocation in progress, as a crash would. */
    killBusy: () => end(busy()),
    /** Makes each function's next invocation a cold start. */
    restart: () => end([...workers]),
    isBusy: () => busy().length > 0,
    /** For each function so far: the peak memory of its heap and buffers, its longest result, and its billed usage. */
    usage: () =>
      functions.map(({ id, peakBytes, longestResult, calls, seconds, MemorySize }) => ({
        id,
        peakBytes,
        longestResult,
        calls,
        gigabyteSeconds: (seconds * MemorySize) / 1024,
      })),
    close: () => end([...workers].map((worker) => worker.removeAllListeners('exit'))),
  };
}
export type Invoke = ReturnType<typeof lambdaService>['invoke'];
