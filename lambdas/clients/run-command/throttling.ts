/** SSM publishes no rate limits. A function calls SSM freely until throttled, then spaces its calls for a minute. */

import { setTimeout as sleep } from 'node:timers/promises';

const LIMIT_MS = 60_000;

export const THROTTLED = Symbol('throttled');

/** Limits the rate of one SSM API action, across all the commands that a function has in flight. */
export class RateLimiter {
  private limitedUntil = 0;
  private nextAt = 0;

  constructor(private readonly callsPerSecond: number) {}

  /** Retries a call until SSM accepts it. Returns `THROTTLED` if SSM still throttles the call at `until`. */
  async call<T>(request: () => Promise<T>, until: number): Promise<T | typeof THROTTLED> {
    do {
      if (Date.now() < this.limitedUntil) {
        const at = Math.max(Date.now(), this.nextAt);
        this.nextAt = at + 1000 / this.callsPerSecond;
        await sleep(at - Date.now());
      }
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof Error && error.name === 'ThrottlingException')) throw error;
        this.limitedUntil = Date.now() + LIMIT_MS;
      }
    } while (Date.now() < until);
    return THROTTLED;
  }
}
