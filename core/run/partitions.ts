/**
 * The table's partition keys, as IAM patterns. Items are deleted only from `open`, and only the approval function
 * writes `approvals`.
 */
export const PARTITIONS = {
  runs: 'run#*',
  journals: 'cluster#*',
  locks: 'locks',
  open: 'open',
  approvals: 'approvals',
};
export type Partition = keyof typeof PARTITIONS;
