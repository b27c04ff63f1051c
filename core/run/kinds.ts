import * as z from 'zod';

/**
 * Which procedure a run is carrying out. A restore continues the run that took its snapshot, and changes that run's kind.
 * So does the rollback of a run that had succeeded, until that rollback has been planned and may go ahead.
 */
export const RunKind = z.enum([
  'upgrade',
  'renew-certificates',
  'roll',
  'rollback',
  'restore',
  'backup',
  'plan',
  'diagnose',
]);
export type RunKind = z.infer<typeof RunKind>;

/** A run that changes the cluster holds the cluster's lock, and is the run that `status` and the operator actions mean. */
export const changesCluster = ({ kind }: { kind: RunKind }) => kind !== 'backup' && isJournalled({ kind });

/** A journalled run is in the cluster's history, and its changes of state are published as events. */
export const isJournalled = ({ kind }: { kind: RunKind }) => kind !== 'plan' && kind !== 'diagnose';
