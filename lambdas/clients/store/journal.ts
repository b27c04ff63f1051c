import * as z from 'zod';
import { Order } from '../../../core/api/operator-actions.ts';
import type { Table } from './table.ts';

const LatestSnapshot = z.object({ runId: z.string() });
const Identity = z.object({ uid: z.string() });

/** A blocker that a run went on in spite of. */
const Override = z.object({
  runId: z.string(),
  finding: z.string(),
  message: z.string(),
  by: z.string(),
  at: z.iso.datetime(),
});
export type Override = z.infer<typeof Override>;

/** Whatever else happened to a run. */
const Entry = z.object({
  kind: z.enum(['request', 'state', 'refusal']),
  runId: z.string(),
  at: z.iso.datetime(),
  by: z.string().optional(),
  text: z.string(),
});
export type Entry = z.infer<typeof Entry>;

/** What is kept about a cluster across its runs: its identity, who did what, and where its latest snapshot is. */
export class Journal {
  private readonly pk: string;

  constructor(
    private readonly table: Table,
    cluster: string,
  ) {
    this.pk = `cluster#${cluster}`;
  }

  find(orderId: string) {
    return this.table.get(Order, { pk: this.pk, sk: `order#${orderId}` });
  }

  /** An entry is never changed: the first for an id stands, and is returned. */
  async add(order: Order) {
    await this.table.put({ pk: this.pk, sk: `order#${order.id}` }, order, 'absent');
    return (await this.find(order.id)) ?? order;
  }

  /** The oldest first. */
  async orders() {
    const all = await this.table.list(Order, { pk: this.pk, sk: 'order#' });
    return all.sort((a, b) => a.at.localeCompare(b.at));
  }

  /** The first entry for an id within a run stands. */
  async note(id: string, entry: Entry) {
    await this.table.put({ pk: this.pk, sk: `entry#${entry.runId}#${id}` }, entry, 'absent');
  }

  /** Those of one run, or all. The oldest first. */
  async entries(runId = '') {
    const all = await this.table.list(Entry, { pk: this.pk, sk: `entry#${runId}` });
    return all.sort((a, b) => a.at.localeCompare(b.at));
  }

  async addOverride(override: Override) {
    await this.table.put({ pk: this.pk, sk: `override#${override.runId}#${override.finding}` }, override, 'absent');
  }

  /** Those of one run, or all. */
  overridesOf(runId?: string) {
    return this.table.list(Override, { pk: this.pk, sk: runId ? `override#${runId}#` : 'override#' });
  }

  async uid() {
    return (await this.table.get(Identity, { pk: this.pk, sk: 'identity' }))?.uid;
  }

  async noteUid(uid: string) {
    await this.table.put({ pk: this.pk, sk: 'identity' }, { uid });
  }

  /** Remembers that an etcd image tag in kubeadm-config is replank's, and goes with this version only. */
  async noteEtcdTag(version: string, tag: string) {
    await this.table.put({ pk: this.pk, sk: `etcd-tag#${version}#${tag}` }, {});
  }

  async hasEtcdTag(version: string, tag: string) {
    return (await this.table.get(z.object({}), { pk: this.pk, sk: `etcd-tag#${version}#${tag}` })) !== undefined;
  }

  /** Remembers that a flag has had its value from Secrets Manager, so that later plans mask it too. */
  async noteSecretFlag(flag: string) {
    await this.table.put({ pk: this.pk, sk: `secret-flag#${flag}` }, { flag });
  }

  async secretFlags() {
    const noted = await this.table.list(z.object({ flag: z.string() }), { pk: this.pk, sk: 'secret-flag#' });
    return noted.map(({ flag }) => flag);
  }

  async noteSnapshot(runId: string) {
    await this.table.put({ pk: this.pk, sk: 'snapshot' }, { runId });
  }

  async runWithLatestSnapshot() {
    return (await this.table.get(LatestSnapshot, { pk: this.pk, sk: 'snapshot' }))?.runId;
  }
}
