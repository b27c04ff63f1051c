import type { z } from 'zod';
import { StepFailed } from '../model/errors.ts';
import { isControlPlane, RECORDS, type RecordKind, type RecordOf } from '../model/records.ts';
import type { Direction, Step } from '../model/steps.ts';
import type { Table } from './table.ts';

const schemaOf = <K extends RecordKind>(kind: K) => RECORDS[kind] as z.ZodType as z.ZodType<RecordOf<K>>;

export const stepKey = (direction: Direction, index: number) => `${direction}#${String(index).padStart(6, '0')}`;

const WRITES_AT_ONCE = 25;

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

  putSteps(direction: Direction, steps: Step[], first: number) {
    const records = steps.map((step, offset) => ({ step, index: first + offset }));
    return this.putAll(
      'step',
      records.map((record) => [stepKey(direction, record.index), record]),
    );
  }

  async controlPlane() {
    return (await this.list('node')).filter(isControlPlane);
  }
}
