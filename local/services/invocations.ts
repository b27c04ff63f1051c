import type { RequestListener } from 'node:http';
import { buffer } from 'node:stream/consumers';
import * as z from 'zod';
import type { Environment } from '../environment.ts';
import { invokedBy } from '../iam/needs.ts';
import { ServiceError } from '../service-error.ts';
import { idIn, type Template } from '../template.ts';
import type { Invoke } from './lambda.ts';
import { activation } from './vpc.ts';

const PAYLOAD_BYTES = 6 * 1024 * 1024;

/** Lambda's Invoke API. Reactivating an idle VPC function takes a minute, so only a virtual clock simulates it. */
export function invocations(
  template: Template,
  invoke: Invoke,
  { clock, functions: others }: Environment,
): RequestListener {
  const functions = template.all('AWS::Lambda::Function', z.object({ VpcConfig: z.unknown().optional() }));
  const requireActive = clock && activation(clock);

  async function call(name: string | undefined, payload: Buffer, isDryRun: boolean) {
    const found = functions.find(({ arn }) => idIn(arn) === name);
    const handler = found ? (event: unknown) => invoke(found.arn, event) : others?.get(name ?? '');
    if (!handler) throw new ServiceError('ResourceNotFoundException', `Function not found: ${name}`, 404);
    if (isDryRun) return '';
    if (payload.length > PAYLOAD_BYTES)
      throw new ServiceError('RequestTooLargeException', 'The request is over 6 MB', 413);
    if (found?.VpcConfig) requireActive?.(found.arn);
    const result = JSON.stringify((await handler(JSON.parse(String(payload)))) ?? null);
    if (Buffer.byteLength(result) <= PAYLOAD_BYTES) return result;
    throw Object.assign(new Error('The response is over 6 MB'), { name: 'Function.ResponseSizeTooLarge' });
  }

  return async (request, response) => {
    try {
      const isDryRun = request.headers['x-amz-invocation-type'] === 'DryRun';
      response.end(await call(invokedBy(request.url ?? ''), await buffer(request), isDryRun));
    } catch (thrown) {
      const { name: errorType, message } = thrown as Error;
      if (thrown instanceof ServiceError)
        response.writeHead(thrown.status, { 'x-amzn-errortype': thrown.code }).end(JSON.stringify({ message }));
      else
        response
          .writeHead(200, { 'x-amz-function-error': 'Unhandled' })
          .end(JSON.stringify({ errorType, errorMessage: message }));
    }
  };
}
