import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Maintenance, windowAt } from '../../../core/api/maintenance.ts';
import { problemsIn } from '../../../core/api/validation-errors.ts';

const HOUR = 3_600_000;
const at = (given: object, time: string) => {
  const { isOpen, until } = windowAt(Maintenance.parse(given), Date.parse(time));
  return `${isOpen ? 'open' : 'closed'} until ${until?.replace(':00.000Z', 'Z') ?? 'ever'}`;
};
const nightly = (cron: string, duration: string, more = {}) => ({
  timeZone: 'Europe/Berlin',
  windows: [{ cron, duration }],
  ...more,
});

describe('a window', () => {
  it.each([
    ['keeps to the wall clock before a change', '0 4 * * *', '2027-03-27T00:00Z', 'closed until 2027-03-27T03:00Z'],
    ['and after it', '0 4 * * *', '2027-03-28T00:00Z', 'closed until 2027-03-28T02:00Z'],
    ['lasts for elapsed time across one', '0 1 * * *', '2027-03-28T00:00Z', 'open until 2027-03-28T02:00Z'],
    ['opens at the change if its time is skipped', '30 2 * * *', '2027-03-28T00:00Z', 'closed until 2027-03-28T01:00Z'],
    [
      'opens at the first occurrence of a repeated time',
      '30 2 * * *',
      '2027-10-31T00:00Z',
      'closed until 2027-10-31T00:30Z',
    ],
    ['and not again at the second', '30 2 * * *', '2027-10-31T02:30Z', 'closed until 2027-11-01T01:30Z'],
    ['is closed at its end', '0 4 * * SAT', '2027-03-27T05:00Z', 'closed until 2027-04-03T02:00Z'],
  ])('%s', (_, cron, time, expected) => expect(at(nightly(cron, '2h'), time)).toBe(expected));

  it('is joined with one that it touches', () => {
    const windows = ['0 1 * * *', '0 3 * * *'].map((cron) => ({ cron, duration: '2h' }));
    expect(at({ timeZone: 'UTC', windows }, '2027-01-05T01:30Z')).toBe('open until 2027-01-05T05:00Z');
  });

  it('gives way to a freeze, by the days of its zone', () => {
    const frozen = nightly('0 22 * * *', '4h', { freezes: ['2027-12-24..2027-12-26'] });
    expect(at(frozen, '2027-12-23T21:00Z')).toBe('open until 2027-12-23T23:00Z');
    expect(at(frozen, '2027-12-23T23:00Z')).toBe('closed until 2027-12-26T23:00Z');
    expect(at({ timeZone: 'UTC', freezes: ['2027-12-24'] }, '2027-12-25T00:00Z')).toBe('open until ever');
  });

  it('agrees with a walk along the wall clock, around changes in both hemispheres', () => {
    const changes = [
      ['Europe/Berlin', '2027-03-28'],
      ['Europe/Berlin', '2027-10-31'],
      ['America/New_York', '2027-11-07'],
      ['Australia/Lord_Howe', '2027-04-04'],
      ['America/Santiago', '2027-09-05'],
    ] as const;
    const cases = fc.record({
      change: fc.constantFrom(...changes),
      // Every change here is between midnight and three, which the examples above cover.
      hour: fc.integer({ min: 4, max: 22 }),
      hours: fc.integer({ min: 1, max: 20 }),
      halfHours: fc.integer({ min: -48, max: 72 }),
      isFrozen: fc.boolean(),
    });
    const property = fc.property(cases, ({ change: [timeZone, day], hour, hours, halfHours, isFrozen }) => {
      const wall = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' });
      const opensAt = (time: number) => wall.format(time).endsWith(` ${String(hour).padStart(2, '0')}:00`);
      const isOpenAt = (time: number) =>
        !(isFrozen && wall.format(time).startsWith(day)) &&
        Array.from({ length: hours * 2 }, (_, back) => time - (back * HOUR) / 2).some(opensAt);
      const now = Date.parse(day) + (halfHours * HOUR) / 2;
      const isOpen = isOpenAt(now);
      let until = now;
      while (isOpenAt(until) === isOpen) until += HOUR / 2;
      const windows = [{ cron: `0 ${hour} * * *`, duration: `${hours}h` }];
      expect(windowAt({ timeZone, windows, freezes: isFrozen ? [day] : [] }, now)).toEqual({
        isOpen,
        until: new Date(until).toISOString(),
      });
    });
    fc.assert(property, { seed: 7, numRuns: 150 });
  });
});

it.each([
  [{ timeZone: 'Europe/Berlim' }, 'not an IANA time zone'],
  [{ timeZone: '+02:00' }, 'not an IANA time zone'],
  [nightly('0 2 30 2 *', '1h'), 'never matches a real date and time'],
  [nightly('0 25 * * *', '1h'), 'never matches a real date and time'],
  [nightly('0 0 2 * * *', '1h'), 'five fields'],
  [nightly('0 2 * * *', '5m'), '10m or more'],
  [nightly('0 2 * * *', '4 hours'), 'such as 4h'],
  [{ timeZone: 'UTC', freezes: ['2027-02-30'] }, 'days that exist'],
  [{ timeZone: 'UTC', freezes: ['2027-02-02..2027-02-01'] }, 'the earlier first'],
])('%j is refused', (given, cause) => {
  expect(problemsIn(Maintenance.safeParse(given).error ?? expect.unreachable())).toContain(cause);
});
