/** Maintenance windows and freezes. A window opens by its zone's wall clock, and its duration is elapsed time. */

import { Cron } from 'croner';
import { attempt } from 'es-toolkit';
import * as z from 'zod';
import { Duration, secondsIn } from '../duration.ts';
import { matching } from './patterns.ts';

const DAY_MS = 86_400_000;
/** At most this many adjoining windows count as one. The run then parks until the next reconcile resumes it. */
const MAX_ADJOINING_WINDOWS = 1000;

function succeeds(work: () => unknown) {
  const [, result] = attempt(work);
  return Boolean(result);
}

const nextTime = (cron: string, timezone: string, after: number) =>
  new Cron(cron, { timezone, mode: '5-part' }).nextRun(new Date(after))?.getTime();

const isTimeZone = (timeZone: string) =>
  /^(UTC|[A-Z]\w+\/.+)$/.test(timeZone) && succeeds(() => new Intl.DateTimeFormat('en', { timeZone }));

export const TimeZone = z
  .string()
  .refine(isTimeZone, {
    error: ({ input }) => `${JSON.stringify(input)} is not an IANA time zone, such as Europe/Berlin or UTC`,
  })
  .describe('An IANA time zone, such as Europe/Berlin');

export const CronExpression = matching(
  /^[\w*,/#-]+( +[\w*,/#-]+){4}$/,
  'a cron expression of five fields, such as "0 2 * * SAT"',
).refine((cron) => succeeds(() => nextTime(cron, 'UTC', 0)), {
  error: ({ input }) =>
    `${JSON.stringify(input)} never matches a real date and time. Its fields are minute, hour, day, month and weekday`,
  when: ({ issues }) => issues.length === 0,
});

const daysOf = (freeze: string) => {
  const [first = '', last = first] = freeze.split('..');
  return { first, last };
};
const Freeze = matching(
  /^\d{4}-\d\d-\d\d(\.\.\d{4}-\d\d-\d\d)?$/,
  'a date or a range, such as 2027-12-24..2028-01-02',
).refine(
  (freeze) => {
    const { first, last } = daysOf(freeze);
    return first <= last && [first, last].every((day) => z.iso.date().safeParse(day).success);
  },
  { error: 'must name days that exist, the earlier first', when: ({ issues }) => issues.length === 0 },
);

const MaintenanceWindow = z.strictObject({
  cron: CronExpression.describe('When the window opens'),
  duration: Duration.refine(
    (text) => secondsIn(text) >= 600,
    'must be 10m or more, or the window would close before a run had finished planning',
  ).describe('How long the window stays open, such as 4h or 90m'),
});

export const Maintenance = z.strictObject({
  timeZone: TimeZone,
  windows: z
    .array(MaintenanceWindow)
    .max(20)
    .default([])
    .describe('With no windows, changes are allowed at any time outside a freeze'),
  freezes: z.array(Freeze).max(50).default([]).describe('Days on which no window opens, or stays open'),
});
export type Maintenance = z.infer<typeof Maintenance>;

export const maintenanceFor = (settings: { maintenance?: Maintenance }, intent: { ignoreWindows?: boolean }) =>
  intent.ignoreWindows ? undefined : settings.maintenance;

function freezesOf({ freezes, timeZone }: Maintenance) {
  const startOf = (day: string) =>
    new Cron(`${day}T00:00:00`, { timezone: timeZone }).getOnce()?.getTime() ?? Number.NaN;
  const dayAfter = (day: string) => new Date(Date.parse(day) + DAY_MS).toISOString().slice(0, 10);
  return freezes.map(daysOf).map(({ first, last }) => ({ from: startOf(first), until: startOf(dayAfter(last)) }));
}

/** The next time that the expression matches. In the hour that repeats when clocks go back, only the first counts. */
export function nextCronTime(cron: string, timeZone: string, after: number) {
  let next = nextTime(cron, timeZone, after - 2 * 3_600_000);
  while (next !== undefined && next <= after) next = nextTime(cron, timeZone, next);
  return next ?? Number.POSITIVE_INFINITY;
}

/** The latest time that the expression matches after `after` and up to `until`, if there is one. */
export function lastCronTime(cron: string, timeZone: string, after: number, until: number) {
  let last: number | undefined;
  for (
    let time = nextCronTime(cron, timeZone, after);
    time <= until;
    time = nextTime(cron, timeZone, time) ?? Number.NaN
  )
    last = time;
  return last;
}

/** The latest end of the windows that are open at `time`, or `time` itself if none is open. */
function endOfWindowAt({ windows, timeZone }: Maintenance, time: number) {
  if (windows.length === 0) return Number.POSITIVE_INFINITY;
  const ends = windows.flatMap(({ cron, duration }) => {
    const length = secondsIn(duration) * 1000;
    const opened = nextCronTime(cron, timeZone, time - length);
    return opened <= time ? opened + length : [];
  });
  return Math.max(time, ...ends);
}

const isoUnlessNever = (time: number) => (Number.isFinite(time) ? new Date(time).toISOString() : undefined);

/** Whether changes are allowed at `now`, and until when. `until` is absent if the answer never changes. */
export function windowAt(maintenance: Maintenance | undefined, now: number): { isOpen: boolean; until?: string } {
  if (!maintenance) return { isOpen: true };
  const freezes = freezesOf(maintenance);
  const freezeAt = (time: number) => freezes.find(({ from, until }) => from <= time && time < until);
  const isOpenAt = (time: number) => !freezeAt(time) && endOfWindowAt(maintenance, time) > time;

  let time = now;
  if (!isOpenAt(now)) {
    while (Number.isFinite(time) && !isOpenAt(time))
      time =
        freezeAt(time)?.until ??
        Math.min(...maintenance.windows.map(({ cron }) => nextCronTime(cron, maintenance.timeZone, time)));
    return { isOpen: false, until: isoUnlessNever(time) };
  }
  for (let joined = 0; joined < MAX_ADJOINING_WINDOWS && Number.isFinite(time); joined++) {
    const end = endOfWindowAt(maintenance, time);
    if (end === time) break;
    time = end;
  }
  const freezeStarts = freezes.filter(({ from }) => from > now).map(({ from }) => from);
  return { isOpen: true, until: isoUnlessNever(Math.min(time, ...freezeStarts)) };
}

export function nextOpeningOf(maintenance: Maintenance | undefined) {
  const { isOpen, until } = windowAt(maintenance, Date.now());
  return isOpen ? new Date().toISOString() : until;
}
