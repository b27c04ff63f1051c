import { createServer, type RequestListener } from 'node:http';
import { afterAll, vi } from 'vitest';
import { onLoopback } from '../loopback.ts';

/** Points the handlers' AWS clients at a loopback server. Returns a function that sets the server's request listener. */
export async function handlersEndpoint() {
  let serve: RequestListener = (_, response) => response.destroy();
  const { url, close } = await onLoopback(createServer((request, response) => serve(request, response)));
  afterAll(close);
  vi.stubEnv('AWS_ENDPOINT_URL', url);
  return (next: RequestListener) => {
    serve = next;
  };
}
