import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { afterGateCheck, freeSlotIn, PoolRollout } from '../../../core/run/pool-rollout.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Whether the next node may begin after a check of the gates every 10 s, in spans of so many seconds. */
function hasRoomAfter(...spans: [colour: 'green' | 'red', seconds: number][]) {
  const rollout = PoolRollout.parse({
    pool: 'p',
    turns: [],
    leg: 0,
    finished: 1,
    revision: 1,
    canaryAt: new Date().toISOString(),
  });
  for (const [colour, seconds] of spans) {
    for (let second = 0; second < seconds; second += 10) {
      Object.assign(rollout, afterGateCheck(rollout, colour === 'green', 300));
      vi.advanceTimersByTime(10_000);
    }
  }
  return freeSlotIn(rollout, { surge: 1, unavailable: 0 }, 300) !== undefined;
}

it('does not count red time towards a soak', () => expect(hasRoomAfter(['red', 290], ['green', 20])).toBe(false));

it('does not add up green time across a break', () =>
  expect(hasRoomAfter(['green', 200], ['red', 10], ['green', 200])).toBe(false));

it('ends a soak after enough green time', () => expect(hasRoomAfter(['red', 100], ['green', 310])).toBe(true));

it('does not begin a finished soak again', () => expect(hasRoomAfter(['green', 310], ['red', 10])).toBe(true));
