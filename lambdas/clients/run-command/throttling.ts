/** SSM publishes no rates. A function calls it freely until it is throttled, and then spaces its calls for a while. */

import { setTimeout as sleep } from 'node:timers/promises';

const PACED_MS = 60_000;

export const THROTTLED = Symbol('throttled');

/** One kind of call, shared by every command that the function has out. */
export class Pace {
  private pacedUntil = 0;
  private nextAt = 0;

  constructor(private readonly callsASecond: number) {}

  /** Tries a call until SSM takes it. Gives `THROTTLED` if it is still refused once the time is up. */
  async call<T>(request: () => Promise<T>, until: number): Promise<T | typeof THROTTLED> {
    do {
      if (Date.now() < this.pacedUntil) {
        const at = Math.max(Date.now(), this.nextAt);
        this.nextAt = at + 1000 / this.callsASecond;
        await sleep(at - Date.now());
      }
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof Error && error.name === 'ThrottlingException')) throw error;
        this.pacedUntil = Date.now() + PACED_MS;
      }
    } while (Date.now() < until);
    return THROTTLED;
  }
}
