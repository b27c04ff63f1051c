import * as z from 'zod';
import { Approval } from '../../../core/api/approval.ts';
import { PARTITIONS } from '../../../core/run/partitions.ts';
import type { Table } from './table.ts';

const Use = z.object({ sk: z.string(), runId: z.string() });

/** A cluster's approvals. An approval is written once, and so is the id of the run that uses it. */
export class Approvals {
  constructor(
    private readonly table: Table,
    private readonly cluster: string,
  ) {}

  private key(rest: string) {
    return { pk: PARTITIONS.approvals, sk: `${this.cluster}#${rest}` };
  }

  private useKey(id: string) {
    return { pk: `cluster#${this.cluster}`, sk: `approval-use#${id}` };
  }

  async add(approval: Approval) {
    await this.table.put(this.key(`${approval.digest}#${approval.id}`), approval, 'absent');
  }

  /** The approvals of one plan digest, or all approvals, oldest first. */
  async list(digest = '') {
    const all = (await this.table.list(Approval, this.key(digest))).sort((a, b) => a.at.localeCompare(b.at));
    const uses = all.length > 0 ? await this.table.list(Use, this.useKey('')) : [];
    const users = new Map(uses.map(({ sk, runId }) => [sk, runId]));
    return all.map((approval) => ({ ...approval, usedBy: users.get(this.useKey(approval.id).sk) }));
  }

  /** Claims an approval for a run. Returns false if another run has already claimed it. */
  async use({ id }: Approval, runId: string) {
    await this.table.put(this.useKey(id), { runId }, 'absent');
    return (await this.table.get(Use, this.useKey(id)))?.runId === runId;
  }
}
