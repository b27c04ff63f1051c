import type { Check } from '../../core/api/diagnosis.ts';

type Name = Check['name'];

export const ok = (name: Name, detail: string): Check => ({ name, state: 'ok', detail });
export const skipped = (name: Name, detail: string): Check => ({ name, state: 'skipped', detail });
export const failed = (name: Name, detail: string, remedy: string): Check => ({
  name,
  state: 'failed',
  detail,
  remedy,
});
