import type { RecordOf } from './records.ts';
export type Snapshot = RecordOf<'snapshot'>;

/** The id of the attempt that took the snapshot, which is also its folder in the bucket. */
export const snapshotIdOf = ({ url }: Snapshot) => url.split('/').at(-2) ?? '';

export const runIdOfSnapshot = (snapshotId: string) => snapshotId.replace(/-.*/, '');

/** The run's snapshot with this id. By default, the last snapshot from before the run's first change. */
export function chooseSnapshot(snapshots: Snapshot[], id?: string) {
  if (id) return snapshots.find((each) => snapshotIdOf(each) === id);
  const oldestFirst = snapshots.toSorted((a, b) => a.takenAt.localeCompare(b.takenAt));
  return oldestFirst.findLast(({ isBeforeChanges }) => isBeforeChanges) ?? oldestFirst[0];
}
