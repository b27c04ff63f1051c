/** SSM publishes no rate limits. A function calls SSM freely until throttled, then spaces its calls for a minute. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { SSMClient } from '@aws-sdk/client-ssm';

const LIMIT_MS = 60_000;
/** After a pause, the calls that this much time allows may go at once. */
const BURST_MS = 800;

export const THROTTLED = Symbol('throttled');

/** An error that the SDK does not retry. */
class RateExceeded extends Error {}

/** Leaves a client's throttled calls to a RateLimiter. The SDK would back off from each for seconds, and then send them all at once. */
export function withoutThrottlingRetries(client: SSMClient) {
  client.middlewareStack.add(
    (next) => (request) =>
      next(request).catch((error: Error) => {
        throw error.name === 'ThrottlingException' ? new RateExceeded() : error;
      }),
    { step: 'deserialize', priority: 'high' },
  );
  return client;
}

/** Limits the rate of one SSM API action, across all the commands that a function has in flight. */
export class RateLimiter {
  private limitedUntil = 0;
  private nextAt = 0;

  constructor(private readonly callsPerSecond: number) {}

  /** Retries a call until SSM accepts it. Returns `THROTTLED` if SSM still throttles the call at `until`. */
  async call<T>(request: () => Promise<T>, until: number): Promise<T | typeof THROTTLED> {
    do {
      if (Date.now() < this.limitedUntil) {
        const at = Math.max(Date.now() - BURST_MS, this.nextAt);
        this.nextAt = at + 1000 / this.callsPerSecond;
        if (at > Date.now()) await sleep(at - Date.now());
      }
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof RateExceeded)) throw error;
        this.limitedUntil = Date.now() + LIMIT_MS;
      }
    } while (Date.now() < until);
    return THROTTLED;
  }
}
