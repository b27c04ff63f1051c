/** A company's HTTP proxy. It reaches the hub's servers, which stand for the internet, and no node. Runs on the hub. */
import { createServer, request } from 'node:http';
import { HUB, PROXY_PORT } from '../layout.ts';

createServer((asked, answer) => {
  const url = URL.parse(asked.url ?? '');
  if (url?.hostname !== HUB) return void answer.writeHead(403).end();
  const forwarded = request(url, { method: asked.method, headers: asked.headers }, (response) =>
    response.pipe(answer.writeHead(response.statusCode ?? 502, response.headers)),
  );
  asked.pipe(forwarded.on('error', () => answer.destroy()));
})
  .on('connect', (_, socket) => socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n'))
  .listen(PROXY_PORT, HUB);
