import { gunzipSync, gzipSync } from 'node:zlib';
import type * as z from 'zod';
import { Plan } from '../../../core/api/plan.ts';
import type { Step } from '../../../core/procedures/steps.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import type { Window } from '../../../core/run/pool-rollout.ts';
import { isControlPlane, RECORDS, type RecordKind, type RecordOf } from '../../../core/run/records.ts';
import type { Position, Run } from '../../../core/run/run.ts';
import type { Table } from './table.ts';

const schemaOf = <K extends RecordKind>(kind: K) => RECORDS[kind] as z.ZodType as z.ZodType<RecordOf<K>>;

const sortable = (number: number) => String(number).padStart(6, '0');
export const stepKey = (leg: number, index: number) => `${sortable(leg)}#${sortable(index)}`;

const WRITES_AT_ONCE = 25;

const unpacked = ({ gzip }: { gzip: string }) =>
  Plan.parse(JSON.parse(String(gunzipSync(Buffer.from(gzip, 'base64')))));

/** The records of one run. */
export class Records {
  constructor(
    private readonly table: Table,
    private readonly runId: string,
  ) {}

  private key(kind: RecordKind, key: string) {
    return { pk: `run#${this.runId}`, sk: `${kind}#${key}` };
  }

  find<K extends RecordKind>(kind: K, key = '') {
    return this.table.get(schemaOf(kind), this.key(kind, key));
  }

  async get<K extends RecordKind>(kind: K, key = '') {
    const found = await this.find(kind, key);
    if (!found) throw new StepFailed(`Run ${this.runId} has no ${kind} record "${key}".`);
    return found;
  }

  list<K extends RecordKind>(kind: K, prefix = '') {
    return this.table.list(schemaOf(kind), this.key(kind, prefix));
  }

  async put<K extends RecordKind>(kind: K, key: string, record: RecordOf<K>) {
    await this.table.put(this.key(kind, key), record);
  }

  /** For what was true before the run changed it: the first record stands, and is returned. */
  async putOnce<K extends RecordKind>(kind: K, key: string, record: RecordOf<K>) {
    return (await this.table.put(this.key(kind, key), record, 'absent')) ? record : this.get(kind, key);
  }

  async putAll<K extends RecordKind>(kind: K, entries: [key: string, record: RecordOf<K>][]) {
    for (let start = 0; start < entries.length; start += WRITES_AT_ONCE) {
      await Promise.all(entries.slice(start, start + WRITES_AT_ONCE).map((entry) => this.put(kind, ...entry)));
    }
  }

  async window(pool: string): Promise<Window> {
    return (await this.find('window', pool)) ?? { pool, turns: [], leg: -1, finished: 0, revision: 0 };
  }

  /** A write that comes late must not bring back a state that has been left. */
  async putWindow(window: Window) {
    const { pool, revision } = window;
    const next = { ...window, revision: revision + 1 };
    if (await this.table.put(this.key('window', pool), next, revision === 0 ? 'absent' : { revision })) return next;
    throw new Error(`The window of ${pool} changed between reading and writing it.`);
  }

  putSteps({ leg, direction }: Pick<Position, 'leg' | 'direction'>, steps: Step[], first: number) {
    // A step that fails is never given its times, so this may be all that says when a leg began.
    const startOf = (index: number) => (index === 0 ? new Date().toISOString() : undefined);
    const records = steps.map((step, offset) => {
      const index = first + offset;
      return { step, direction, index, startedAt: startOf(index) };
    });
    return this.putAll(
      'step',
      records.map((record) => [stepKey(leg, record.index), record]),
    );
  }

  stepsOf(leg: number) {
    return this.list('step', `${sortable(leg)}#`);
  }

  async putPlan(plan: Plan) {
    const earlier = await this.find('plan');
    if (earlier) await this.put('earlier-plan', earlier.at ?? '', earlier);
    await this.put('plan', '', {
      gzip: gzipSync(JSON.stringify(plan)).toString('base64'),
      at: new Date().toISOString(),
    });
  }

  async plan() {
    const stored = await this.find('plan');
    return stored && unpacked(stored);
  }

  /** Every plan that the run has made, the oldest first. */
  async plans() {
    const [earlier, latest] = await Promise.all([this.list('earlier-plan'), this.list('plan')]);
    return [...earlier, ...latest].map(unpacked);
  }

  async controlPlane() {
    const ids = (await this.find('cluster'))?.controlPlane ?? [];
    return (await Promise.all(ids.map((id) => this.get('node', id)))).filter(isControlPlane);
  }

  /** Without any control-plane node that had left the cluster by the latest plan. */
  async nodes() {
    const [all, cluster] = await Promise.all([this.list('node'), this.find('cluster')]);
    return all.filter((node) => !isControlPlane(node) || cluster?.controlPlane.includes(node.instanceId));
  }

  /** The swaps that have not been undone, on one node or on all. */
  async swaps(instanceId?: string) {
    return (await this.list('swap', instanceId)).filter(({ undone }) => !undone);
  }

  /** The maximum sizes that the run has raised, and has yet to lower again. */
  async raisedMaximumSizes() {
    const all = await this.list('headroom');
    // Release 0.1.0 left the record as it was. Its step had a note only where the maximum could not be lowered.
    const done = all.some(({ restored }) => restored === undefined)
      ? (await this.list('step')).filter(
          ({ step, seconds }) => step.pool !== undefined || (step.kind === 'restore-scaling' && seconds !== undefined),
        )
      : [];
    const wasLowered = done.at(-1)?.step.kind === 'restore-scaling' && !done.at(-1)?.note;
    return all.filter(({ restored = wasLowered }) => !restored);
  }

  async pendingOrder({ obeyed }: Run) {
    const order = await this.find('order');
    return order?.id === obeyed ? undefined : order;
  }
}
