import type { Check } from '../../core/api/diagnosis.ts';

export type Verdict = Omit<Check, 'name'>;

export const ok = (detail: string): Verdict => ({ state: 'ok', detail });
export const failed = (detail: string, remedy: string): Verdict => ({ state: 'failed', detail, remedy });
export const skipped = (reason: string): Verdict => ({ state: 'skipped', detail: `Skipped, because ${reason}.` });
