import { Agent, createServer, request as send } from 'node:http';
import { signerOf } from '../../local/endpoint.ts';
import { onLoopback } from '../unit/loopback.ts';

/** Stands between the functions and what they talk to, and decides which engine gets their Step Functions calls. */
export class Gateway {
  /** Where those calls go. Without it they go to the embedded engine. */
  stepFunctions?: string;
  private readonly connections = new Agent({ keepAlive: true });
  private readonly servers: { close(): Promise<void> }[] = [];

  before = async (url: string) => {
    const server = createServer((request, response) => {
      const { method, url: path, headers } = request;
      const target = (signerOf(request).service === 'states' && this.stepFunctions) || url;
      const onward = send(target, { method, path, headers, agent: this.connections }, (answer) => {
        answer.on('error', () => response.destroy()).pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
      });
      // The simulated API drops connections while it is down, and its callers must see that.
      request.pipe(onward.on('error', () => response.destroy()));
    });
    server.keepAliveTimeout = 0;
    const listening = await onLoopback(server);
    this.servers.push(listening);
    return listening.url;
  };

  async close() {
    this.connections.destroy();
    await Promise.all(this.servers.map((server) => server.close()));
  }
}
