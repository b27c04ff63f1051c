import { kindOf } from '../api/request.ts';
import { Run } from './run.ts';

/** A run's item as any release has written it. Release 0.1.0 did not store the run's kind. */
export const StoredRun = Run.partial({ kind: true }).transform(({ kind, ...run }): Run => {
  const restart = run.changes.findLast(({ reason }) => reason === 'restore-ordered' || reason === 'resume-ordered');
  return { ...run, kind: kind ?? (restart?.reason === 'restore-ordered' ? 'restore' : kindOf(run.request)) };
});
