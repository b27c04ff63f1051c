import { z } from 'zod';
import { Order } from '../model/order.ts';
import type { Table } from './table.ts';

const LatestSnapshot = z.object({ runId: z.string() });

/** What is kept about a cluster across its runs: every order with its answer, and where its latest snapshot is. */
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

  async noteSnapshot(runId: string) {
    await this.table.put({ pk: this.pk, sk: 'snapshot' }, { runId });
  }

  async runWithLatestSnapshot() {
    return (await this.table.get(LatestSnapshot, { pk: this.pk, sk: 'snapshot' }))?.runId;
  }
}
