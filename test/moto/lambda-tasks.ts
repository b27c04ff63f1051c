import type { RequestListener } from 'node:http';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import type { Simulation } from '../../local/simulator/simulation.ts';
import { idIn } from '../../local/template.ts';
import type { Deployed } from './cloudformation.ts';

const Waiting = z.looseObject({ waiting: z.literal(true), waitSeconds: z.number() });

/** Lambda's Invoke, for moto's engine: a function that moto deployed is answered by its bundle in the simulation. */
export function serveLambdaTasks({ template, invoke, clock }: Simulation, { resources }: Deployed): RequestListener {
  const functions = template.all('AWS::Lambda::Function', z.object({}));

  async function call(path: string, event: unknown) {
    const name = idIn(decodeURIComponent(path.replace(/\/invocations$/, '')));
    const id = resources.find(({ physicalId }) => physicalId === name)?.id;
    const result = await invoke(functions.find((each) => each.id === id)?.arn ?? name, event);
    const { data: waiting } = Waiting.safeParse(result);
    if (!waiting) return result;
    // moto's Wait states take real time. They are entered with nothing left to wait, which passes on the virtual clock.
    await clock.skip(waiting.waitSeconds);
    return { ...waiting, waitSeconds: 0 };
  }

  return async (request, response) => {
    try {
      response.end(JSON.stringify(await call(request.url ?? '', await json(request))));
    } catch (thrown) {
      const { name: errorType, message: errorMessage } = thrown as Error;
      response.writeHead(200, { 'X-Amz-Function-Error': 'Unhandled' }).end(JSON.stringify({ errorType, errorMessage }));
    }
  };
}
