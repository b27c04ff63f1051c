import { matching } from './api/patterns.ts';

const DURATION_PATTERN = /^(?=\d)(?:(\d{1,3})d)?(?:(\d{1,4})h)?(?:(\d{1,5})m)?$/;

export const Duration = matching(DURATION_PATTERN, 'a duration in days, hours and minutes, such as 4h, 90m or 1d12h');

export function secondsIn(duration: string) {
  const [, days = 0, hours = 0, minutes = 0] = DURATION_PATTERN.exec(duration) ?? [];
  return ((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60;
}

export const secondsSince = (time: string) => (Date.now() - Date.parse(time)) / 1000;
