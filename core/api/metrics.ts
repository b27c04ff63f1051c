export const METRICS_NAMESPACE = 'replank';

/** Counts of runs, which each scheduled sweep reports. Their one dimension is `service`, with the value `replank`. */
export const METRICS = {
  running: 'RunsRunning',
  parked: 'RunsParked',
  halted: 'RunsHalted',
  stalled: 'RunsStalled',
  suspending: 'RunsKeepingScalingSuspended',
} as const;
