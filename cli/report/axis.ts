/** Maps time to a position from 0 to 100. A run may be parked for days, so idle periods are folded. */

import type { Span } from './spans.ts';

const SHORTEST_FOLD_MS = 60_000;
const FOLD_WIDTH = 7;
const MAX_FOLDED_WIDTH = 35;
const TICK_SECONDS = [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400];
const MIN_TICK_DISTANCE = 8;

type Period = Pick<Span, 'from' | 'until'>;

function busyPeriodsOf(spans: Period[]) {
  const periods: Period[] = [];
  for (const { from, until } of spans.toSorted((a, b) => a.from - b.from)) {
    const last = periods.at(-1);
    if (last && from - last.until < SHORTEST_FOLD_MS) last.until = Math.max(last.until, until);
    else periods.push({ from, until });
  }
  return periods;
}

export function axisFor(spans: Period[]) {
  const found = busyPeriodsOf(spans);
  const foldWidth = Math.min(FOLD_WIDTH, MAX_FOLDED_WIDTH / found.length);
  const busy = found.reduce((sum, { from, until }) => sum + until - from, 0);
  const perMs = (100 - foldWidth * (found.length - 1)) / Math.max(busy, 1);
  let next = 0;
  const periods = found.map((period) => {
    const x = next;
    next += (period.until - period.from) * perMs + foldWidth;
    return { ...period, x };
  });

  function xOf(time: number) {
    const { x = 0, from = time, until = time } = periods.findLast((each) => each.from <= time) ?? {};
    return x + (Math.min(time, until) - from) * perMs;
  }
  const tickMs = (TICK_SECONDS.find((seconds) => seconds * 1000 * perMs >= MIN_TICK_DISTANCE) ?? 7 * 86_400) * 1000;
  const ticks = periods.flatMap(({ from, until }) => {
    const first = Math.ceil(from / tickMs);
    const times = Array.from(
      { length: Math.floor(until / tickMs) - first + 1 },
      (_, index) => (first + index) * tickMs,
    );
    // A tick's label is drawn to its right, and needs room before the next fold.
    return times.filter((time) => (until - time) * perMs > MIN_TICK_DISTANCE * 0.75);
  });
  const folds = periods.slice(1).map(({ x, from }, index) => ({
    x: x - foldWidth,
    width: foldWidth,
    seconds: (from - (periods[index]?.until ?? from)) / 1000,
  }));
  return { xOf, ticks, folds };
}
export type Axis = ReturnType<typeof axisFor>;
