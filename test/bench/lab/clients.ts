/** Four ways in which a client may use its connections. None of them ever sends a request twice. Only for use on the hub. */
import { type ClientHttp2Session, connect as connectHttp2 } from 'node:http2';
import { text } from 'node:stream/consumers';
import { API_ENDPOINT } from '../../lab/layout.ts';
import { adminCredentials, connect, LIMIT_MS } from './api.ts';

function overHttp2(keepAlive: boolean) {
  const credentials = adminCredentials();
  let kept: ClientHttp2Session | undefined;
  return (path: string, body: object) =>
    new Promise<string>((resolve, reject) => {
      // Node.js closes a session once the server has sent GOAWAY.
      if (!keepAlive || !kept || kept.closed || kept.destroyed)
        kept = connectHttp2(`https://${API_ENDPOINT}`, credentials).on('error', () => {});
      const session = kept;
      const headers = { ':method': 'POST', ':path': path, 'content-type': 'application/json' };
      const stream = session.request(headers, { signal: AbortSignal.timeout(LIMIT_MS) });
      stream
        .on('response', ({ ':status': status = 0 }) =>
          text(stream).then((said) => (status < 300 ? resolve(said) : reject(new Error(said))), reject),
        )
        .on('error', reject)
        .on('close', () => {
          if (!keepAlive) session.close();
          if (!stream.readableEnded) reject(new Error(`The stream was closed with the code ${stream.rstCode}.`));
        })
        .end(JSON.stringify(body));
    });
}

export const clients = () =>
  Object.entries({
    'HTTP/1.1, kept alive': connect(),
    'HTTP/1.1, new': connect(API_ENDPOINT, false),
    'HTTP/2, kept alive': overHttp2(true),
    'HTTP/2, new': overHttp2(false),
  });
