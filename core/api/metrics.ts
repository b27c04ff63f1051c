export const METRICS_NAMESPACE = 'replank';

/** Counts of runs and of clusters, reported by each scheduled reconcile. Their only dimension is `service=replank`. */
export const METRICS = {
  running: 'RunsRunning',
  parked: 'RunsParked',
  halted: 'RunsHalted',
  stalled: 'RunsStalled',
  suspending: 'RunsKeepingScalingSuspended',
  backupsOverdue: 'ClustersWithBackupOverdue',
} as const;
