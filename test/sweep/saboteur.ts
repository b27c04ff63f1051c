import { once } from 'node:events';
import { Agent, createServer, type IncomingMessage, request as send } from 'node:http';
import { buffer } from 'node:stream/consumers';
import type { Simulation } from '../../local/simulator/simulation.ts';
import { onLoopback } from '../unit/loopback.ts';
import { effectOf, stepIn } from './effects.ts';

export const FAULTS = ['killed before', 'killed after', 'delivered twice', 'reply lost', 'delivered late'] as const;
export type Fault = (typeof FAULTS)[number];

/** A command can sit in SSM's hands for minutes. Any other request is overtaken by its own retry, and little more. */
const secondsLate = (effect: string) => (effect.startsWith('SendCommand') ? 200 : 0.001);

/** The dispatcher does these beside a step. To hold one up would not hold the run, and would keep any order from it. */
export const ANNOUNCING = /^(PutItem (entry|announced)|PutEvents|DeleteItem)$/;

/** Stands between the functions and everything that they talk to, and makes chosen effects go wrong. */
export class Saboteur {
  simulation?: Simulation;
  choose: (step: string, effect: string) => Fault | undefined = () => undefined;
  /** Something else that happens just before an effect, which waits for it. */
  meanwhile: (step: string, effect: string) => unknown = () => {};
  step = 'start';
  private readonly connections = new Agent({ keepAlive: true });

  private readonly latecomers: Promise<unknown>[] = [];

  /** Does something once, just before an effect that matches, such as `swap-manifest cp3: SendCommand swap`. */
  once(point: RegExp, action: () => unknown) {
    this.meanwhile = (step, effect) => {
      if (!point.test(`${step}: ${effect}`)) return undefined;
      this.meanwhile = () => {};
      return action();
    };
  }

  /** Resolves once every late request that has set out has arrived. */
  settled = () => Promise.all(this.latecomers.splice(0));

  private async forward(url: string, { method, url: path, headers }: IncomingMessage, body: Buffer) {
    const [answer] = await once(send(url, { method, path, headers, agent: this.connections }).end(body), 'response');
    const reply = { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
    if (reply.status === 200) this.step = stepIn(String(body)) ?? this.step;
    return reply;
  }

  /** Returns the reply that the caller gets, if it gets one. */
  private async tamper(deliver: () => ReturnType<Saboteur['forward']>, effect = '') {
    if (effect && !ANNOUNCING.test(effect)) await this.meanwhile(this.step, effect);
    switch (effect && this.choose(this.step, effect)) {
      case 'killed before':
        return void (await this.simulation?.killFunctions());
      case 'killed after':
        return void (await deliver().then(this.simulation?.killFunctions));
      case 'delivered twice':
        return deliver().then(deliver);
      case 'reply lost':
        return void (await deliver());
      case 'delivered late':
        void this.simulation?.clock
          .after(secondsLate(effect))
          .then(() => this.latecomers.push(deliver().catch(() => {})));
        return undefined;
      default:
        return deliver();
    }
  }

  gateway = async (url: string) => {
    const server = createServer(async (request, response) => {
      try {
        const body = await buffer(request);
        const reply = await this.tamper(() => this.forward(url, request, body), effectOf(request, String(body)));
        if (reply) return void response.writeHead(reply.status, reply.headers).end(reply.body);
      } catch {
        // The simulated API is down, or the caller was killed. Either way the connection just ends.
      }
      response.destroy();
    });
    server.keepAliveTimeout = 0;
    return (await onLoopback(server.unref())).url;
  };
}
