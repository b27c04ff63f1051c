import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { chooseSnapshot, runIdOfSnapshot, type Snapshot, snapshotIdOf } from '../../../core/run/snapshots.ts';
import { SEEDED } from './clusters.ts';

const RUN = '0123456789abcdef';

const taken = (attempt: number, isBeforeChanges?: boolean): Snapshot => ({
  isBeforeChanges,
  takenAt: new Date(Date.UTC(2026, 0, attempt)).toISOString(),
  node: 'cp1',
  path: '/var/lib/replank/etcd.db',
  url: `s3://bucket/production/${attempt === 1 ? RUN : `${RUN}-${attempt}`}/etcd.db`,
  bytes: 1,
  sha256: '',
});

describe('the snapshot that a restore takes', () => {
  it('is the last from before the first change, however often the run was resumed since', () => {
    const snapshots = [taken(1, true), taken(2, true), taken(3, false), taken(10, false)];
    const property = fc.property(fc.shuffledSubarray(snapshots, { minLength: snapshots.length }), (shuffled) => {
      expect(chooseSnapshot(shuffled)).toEqual(taken(2, true));
    });
    fc.assert(property, SEEDED);
  });

  it('is the oldest of a run from a release that did not note which came before a change', () =>
    expect(chooseSnapshot([taken(2), taken(1), taken(3)])).toEqual(taken(1)));

  it('is any that the operator names, and none in place of one that does not exist', () => {
    const snapshots = [taken(20, false), taken(2, false), taken(1, true)];
    const chosen = [RUN, `${RUN}-2`, `${RUN}-3`].map((id) => chooseSnapshot(snapshots, id));
    expect(chosen).toEqual([taken(1, true), taken(2, false), undefined]);
  });
});

it("a snapshot's id leads to its run, whichever attempt took it", () =>
  expect([taken(1), taken(12)].map((each) => runIdOfSnapshot(snapshotIdOf(each)))).toEqual([RUN, RUN]));
