import * as z from 'zod';
import { PARTITIONS } from '../../../core/run/partitions.ts';
import { changesAfter, fenceAfter, holdsCluster, Run } from '../../../core/run/run.ts';
import { Approvals } from './approvals.ts';
import { Journal } from './journal.ts';
import { Records } from './records.ts';
import type { Table } from './table.ts';

/**
 * Names the last run that took a cluster. Whether it still holds the cluster is read from that run's own state, so
 * ending a run and freeing its cluster are one write.
 */
const Lock = z.object({ runId: z.string(), revision: z.int() });

const runKey = (id: string) => ({ pk: `run#${id}`, sk: 'run' });
const lockKey = (cluster: string) => ({ pk: 'locks', sk: `cluster#${cluster}` });

const openKey = (id: string) => ({ pk: PARTITIONS.open, sk: `run#${id}` });

export class Runs {
  constructor(private readonly table: Table) {}

  find(id: string) {
    return this.table.get(Run, runKey(id));
  }

  recordsOf(id: string) {
    return new Records(this.table, id);
  }

  journalOf(cluster: string) {
    return new Journal(this.table, cluster);
  }

  approvalsOf(cluster: string) {
    return new Approvals(this.table, cluster);
  }

  /** Has the sweep look at a run, whether or not it ever takes its cluster, until its end has been announced. */
  async remember(runId: string) {
    await this.table.put(openKey(runId), { runId });
  }

  forget(runId: string) {
    return this.table.delete(openKey(runId));
  }

  async rememberedIds() {
    return (await this.table.list(Lock.pick({ runId: true }), openKey(''))).map(({ runId }) => runId);
  }

  /** Returns the stored run, which is an earlier one if the id was taken. */
  async create(run: Run) {
    return (await this.table.put(runKey(run.id), run, 'absent')) ? run : ((await this.find(run.id)) ?? run);
  }

  async update(run: Run, change: Partial<Run>): Promise<Run> {
    const changed = { ...run, ...change, revision: run.revision + 1 };
    const updated = { ...changed, changes: changesAfter(run, changed) };
    if (await this.table.put(runKey(run.id), updated, { revision: run.revision })) return updated;
    throw new Error(`Run ${run.id} changed between reading and writing it.`);
  }

  /** Ends a run where it is, without its Finish step. */
  end(run: Run, outcome: NonNullable<Run['outcome']>, change: Pick<Run, 'reason'> & Partial<Run>) {
    const endedAt = new Date().toISOString();
    return this.update(run, { ...change, state: outcome.state, outcome, awaiting: undefined, endedAt });
  }

  async lastOf(cluster: string) {
    const lock = await this.table.get(Lock, lockKey(cluster));
    return lock && this.find(lock.runId);
  }

  /** The id of each cluster's latest run. */
  async latestIds() {
    return (await this.table.list(Lock, lockKey(''))).map(({ runId }) => runId);
  }

  /** Takes the cluster for this run and returns its fencing number, or returns the run that holds the cluster. */
  async takeCluster(run: Run): Promise<{ fence: number } | { holder: Run }> {
    const key = lockKey(run.request.cluster);
    const lock = await this.table.get(Lock, key);
    const last = lock && (await this.find(lock.runId));
    if (last && last.id !== run.id && holdsCluster(last)) return { holder: last };
    const taken = await this.table.put(key, { runId: run.id, revision: (lock?.revision ?? 0) + 1 }, lock ?? 'absent');
    return taken ? { fence: fenceAfter(Math.max(run.fence, last?.fence ?? 0)) } : this.takeCluster(run);
  }
}
