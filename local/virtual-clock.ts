import { setImmediate } from 'node:timers/promises';

/**
 * A clock that advances only when something waits, and then jumps ahead at once. A function's thread advances it
 * through `shared` when it sleeps. Timers that became due fire in order before the next request is answered.
 */
export class VirtualClock {
  readonly shared = new BigInt64Array(new SharedArrayBuffer(8));
  private timers: { at: number; wake: () => void }[] = [];
  private pause?: Promise<unknown>;
  private caughtUp = Promise.resolve();

  constructor(private present = Date.now()) {
    this.shared[0] = BigInt(this.present);
  }

  now() {
    return this.present;
  }

  after(seconds: number) {
    return new Promise<void>((wake) => {
      const at = this.present + seconds * 1000;
      this.timers.splice(this.timers.findLastIndex((timer) => timer.at <= at) + 1, 0, { at, wake });
    });
  }

  /** Runs real work in no virtual time: no timer fires and no request is answered until the work is done. */
  pausedFor<T>(work: Promise<T>) {
    this.pause = work.catch(() => {});
    return work;
  }

  skip(seconds: number) {
    Atomics.add(this.shared, 0, BigInt(Math.round(seconds * 1000)));
    return this.catchUp();
  }

  /** Skips an idle period, like a machine that wakes from suspend: each timer that is due fires once, at the end. */
  leap(seconds: number) {
    const until = Number(Atomics.load(this.shared, 0)) + seconds * 1000;
    for (const timer of this.timers) timer.at = Math.max(timer.at, until);
    return this.skip(seconds);
  }

  catchUp() {
    this.caughtUp = this.caughtUp.then(async () => {
      const until = Number(Atomics.load(this.shared, 0));
      for (let next = this.timers[0]; next && next.at <= until; next = this.timers[0]) {
        this.timers.shift();
        this.present = next.at;
        next.wake();
        await setImmediate();
        await this.pause;
        await setImmediate();
      }
      this.present = until;
    });
    return this.caughtUp;
  }
}

/** JavaScript that a function's thread runs before its bundle, to use the virtual time in the variable `clock`. */
export const JOIN_CLOCK = `
const now = () => Number(Atomics.load(clock, 0));
globalThis.Date = new Proxy(Date, {
  construct: (Real, given, target) => Reflect.construct(Real, given.length > 0 ? given : [now()], target),
  get: (Real, name) => (name === 'now' ? now : Real[name]),
});
const timers = require('node:timers/promises');
timers.setTimeout = async (ms) => {
  const until = Math.ceil(now() + ms);
  await timers.setImmediate();
  if (until > now()) Atomics.add(clock, 0, BigInt(until - now()));
};
require('node:module').syncBuiltinESMExports();
// The SDK backs off by passing a promise's resolve function to setTimeout. Other timers are deadlines, and stay real.
const realTimer = globalThis.setTimeout;
globalThis.setTimeout = (wake, ms, ...rest) =>
  wake.name === '' && String(wake).includes('[native code]') ? void timers.setTimeout(ms).then(wake) : realTimer(wake, ms, ...rest);`;
