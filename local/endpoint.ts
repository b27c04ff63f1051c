import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo, Server } from 'node:net';
import { json } from 'node:stream/consumers';
import { ServiceError } from './service-error.ts';
import type { JsonService } from './services/json-service.ts';

/** The access key id and service of a signed request, from its Authorization header or its presigned URL. */
export function signerOf({ headers, url = '' }: IncomingMessage) {
  const scope = headers.authorization ?? `Credential=${new URLSearchParams(url.split('?')[1]).get('X-Amz-Credential')}`;
  const [, key, service] = /Credential=(\w+)\/\d+\/[\w-]+\/([\w-]+)\//.exec(scope) ?? [];
  return { key, service };
}

/** Reads a request's body and puts it back, so that the request's handler can read it again. */
export const peekAt = (request: IncomingMessage) =>
  new Promise<string>((resolve) => {
    const chunks: Buffer[] = [];
    request.on('readable', function gather() {
      for (let chunk = request.read(); chunk; chunk = request.read()) chunks.push(chunk);
      if (!request.complete) return;
      const body = Buffer.concat(chunks);
      request.off('readable', gather).unshift(body);
      resolve(String(body));
    });
  });

/** The action that a request in AWS's JSON protocol names. */
export const actionOf = ({ headers }: IncomingMessage) => headers['x-amz-target']?.toString().split('.').at(-1);

function answer(response: ServerResponse, status: number, body: object) {
  response.writeHead(status, { 'Content-Type': 'application/x-amz-json-1.1' }).end(JSON.stringify(body));
}

export const serveJson =
  (actions: JsonService): RequestListener =>
  async (request, response) => {
    const name = actionOf(request) ?? '';
    try {
      const action = Object.hasOwn(actions, name) ? actions[name] : undefined;
      if (!action) throw new ServiceError('UnknownOperationException', `The local stack does not serve ${name}`);
      answer(response, 200, await action(await json(request)));
    } catch (thrown) {
      const error = ServiceError.from(thrown);
      answer(response, error.status, { __type: error.code, message: error.message });
    }
  };

/** Starts a server on a free port, and returns the port. */
export async function listenOnFreePort(server: Server, address: string) {
  await once(server.listen(0, address), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Listens on a free port, and serves only requests whose access key id equals `key` or passes it as a test. */
export async function listen(address: string, key: string | ((key?: string) => boolean), serve: RequestListener) {
  const knows = typeof key === 'string' ? (given?: string) => given === key : key;
  const server = createServer((request, response) => {
    if (knows(signerOf(request).key)) serve(request, response);
    else answer(response, 403, { __type: 'UnrecognizedClientException', message: 'This is not the local credential' });
  });
  // Idle connections never time out, so the server cannot close a connection just as a client reuses it.
  server.keepAliveTimeout = 0;
  const port = await listenOnFreePort(server, address);
  return {
    url: `http://${address}:${port}`,
    port,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
