import { once } from 'node:events';
import { Agent, createServer, type IncomingMessage, request as send } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onLoopback } from '../unit/loopback.ts';

/** A gateway that passes everything on, and shows each request to `hear`, with its reply if there was one. */
export function tap(hear: (request: IncomingMessage, body: Buffer, reply?: Buffer) => void) {
  const agent = new Agent({ keepAlive: true });
  return async (url: string) => {
    const server = createServer(async (request, response) => {
      const { method, url: path, headers } = request;
      let body = Buffer.alloc(0);
      try {
        body = await buffer(request);
        const [answer] = await once(send(url, { method, path, headers, agent }).end(body), 'response');
        const reply = await buffer(answer);
        hear(request, body, reply);
        response.writeHead(answer.statusCode, answer.headers).end(reply);
      } catch {
        hear(request, body);
        // The simulated API drops connections while it is down, and its callers must see that.
        response.destroy();
      }
    });
    server.keepAliveTimeout = 0;
    return (await onLoopback(server.unref())).url;
  };
}
