/** An axis of time from 0 to 100. A run may be parked for days, so a stretch in which nothing happens is folded. */

import type { Span } from './spans.ts';

const SHORTEST_FOLD_MS = 60_000;
const FOLD_WIDTH = 7;
const MOST_FOLDED = 35;
const TICK_SECONDS = [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400];
const CLOSEST_TICKS = 8;

type Stretch = Pick<Span, 'from' | 'until'>;

function stretchesOf(spans: Stretch[]) {
  const stretches: Stretch[] = [];
  for (const { from, until } of spans.toSorted((a, b) => a.from - b.from)) {
    const last = stretches.at(-1);
    if (last && from - last.until < SHORTEST_FOLD_MS) last.until = Math.max(last.until, until);
    else stretches.push({ from, until });
  }
  return stretches;
}

export function axisFor(spans: Stretch[]) {
  const found = stretchesOf(spans);
  const foldWidth = Math.min(FOLD_WIDTH, MOST_FOLDED / found.length);
  const busy = found.reduce((sum, { from, until }) => sum + until - from, 0);
  const perMs = (100 - foldWidth * (found.length - 1)) / Math.max(busy, 1);
  let next = 0;
  const stretches = found.map((stretch) => {
    const x = next;
    next += (stretch.until - stretch.from) * perMs + foldWidth;
    return { ...stretch, x };
  });

  function xOf(time: number) {
    const { x = 0, from = time, until = time } = stretches.findLast((each) => each.from <= time) ?? {};
    return x + (Math.min(time, until) - from) * perMs;
  }
  const tickMs = (TICK_SECONDS.find((seconds) => seconds * 1000 * perMs >= CLOSEST_TICKS) ?? 7 * 86_400) * 1000;
  const ticks = stretches.flatMap(({ from, until }) => {
    const first = Math.ceil(from / tickMs);
    const times = Array.from(
      { length: Math.floor(until / tickMs) - first + 1 },
      (_, index) => (first + index) * tickMs,
    );
    // Its label stands to its right, and needs room before the next fold.
    return times.filter((time) => (until - time) * perMs > CLOSEST_TICKS * 0.75);
  });
  const folds = stretches.slice(1).map(({ x, from }, index) => ({
    x: x - foldWidth,
    width: foldWidth,
    seconds: (from - (stretches[index]?.until ?? from)) / 1000,
  }));
  return { xOf, ticks, folds };
}
export type Axis = ReturnType<typeof axisFor>;
