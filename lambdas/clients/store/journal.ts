import * as z from 'zod';
import { OperatorAction } from '../../../core/api/operator-actions.ts';
import { RunKind } from '../../../core/run/kinds.ts';
import type { Run } from '../../../core/run/run.ts';
import type { Table } from './table.ts';

/** The latest run of one kind that took a snapshot. Release 0.1.0 stored only the id, and only upgrades took snapshots. */
const LatestSnapshot = z.object({ runId: z.string(), kind: RunKind.default('upgrade'), at: z.string().default('') });
const EndOfUpgrade = z.object({ runId: z.string(), state: z.string() });
const Identity = z.object({ uid: z.string() });

/** What the latest complete plan saw in the nodes' files. `certificateExpiries` has the earliest first. */
const ReadingOfNodes = z.object({
  at: z.iso.datetime(),
  certificateExpiries: z.array(z.iso.datetime()),
  drift: z.array(z.string()),
});

/** A blocking finding that an operator overrode for a run. */
const Override = z.object({
  runId: z.string(),
  finding: z.string(),
  message: z.string(),
  by: z.string(),
  /** The reason that a standing override gives. */
  reason: z.string().optional(),
  at: z.iso.datetime(),
});
export type Override = z.infer<typeof Override>;

/** Any other event in a run's history: its request, a change of state, or a refused message. */
const Entry = z.object({
  kind: z.enum(['request', 'state', 'refusal']),
  runId: z.string(),
  at: z.iso.datetime(),
  by: z.string().optional(),
  text: z.string(),
});
export type Entry = z.infer<typeof Entry>;

/** A cluster's identity, history and latest snapshot, kept across runs. `order#` items are operator actions. */
export class Journal {
  constructor(
    private readonly table: Table,
    private readonly cluster: string,
  ) {}

  private key(sk: string) {
    return { pk: `cluster#${this.cluster}`, sk };
  }

  findAction(actionId: string) {
    return this.table.get(OperatorAction, this.key(`order#${actionId}`));
  }

  /** A stored action is never changed. If the id is already in the journal, the earlier action is returned. */
  async addAction(action: OperatorAction) {
    await this.table.put(this.key(`order#${action.id}`), action, 'absent');
    return (await this.findAction(action.id)) ?? action;
  }

  /** The cluster's operator actions, oldest first. */
  async actions() {
    const all = await this.table.list(OperatorAction, this.key('order#'));
    return all.sort((a, b) => a.at.localeCompare(b.at));
  }

  /** Does nothing if the run already has an entry with this id. */
  async addEntry(id: string, entry: Entry) {
    await this.table.put(this.key(`entry#${entry.runId}#${id}`), entry, 'absent');
  }

  /** The entries of one run, or of all runs, oldest first. */
  async entries(runId = '') {
    const all = await this.table.list(Entry, this.key(`entry#${runId}`));
    return all.sort((a, b) => a.at.localeCompare(b.at));
  }

  async addOverride(override: Override) {
    await this.table.put(this.key(`override#${override.runId}#${override.finding}`), override, 'absent');
  }

  /** The overrides of one run, or of all runs. */
  overridesOf(runId?: string) {
    return this.table.list(Override, this.key(runId ? `override#${runId}#` : 'override#'));
  }

  async uid() {
    return (await this.table.get(Identity, this.key('identity')))?.uid;
  }

  async saveUid(uid: string) {
    await this.table.put(this.key('identity'), { uid });
  }

  async saveReadingOfNodes(reading: z.infer<typeof ReadingOfNodes>) {
    await this.table.put(this.key('reading-of-nodes'), reading);
  }

  readingOfNodes() {
    return this.table.get(ReadingOfNodes, this.key('reading-of-nodes'));
  }

  /** Records that replank wrote this etcd image tag to kubeadm-config, for this Kubernetes version only. */
  async saveEtcdTag(version: string, tag: string) {
    await this.table.put(this.key(`etcd-tag#${version}#${tag}`), {});
  }

  async hasEtcdTag(version: string, tag: string) {
    return (await this.table.get(z.object({}), this.key(`etcd-tag#${version}#${tag}`))) !== undefined;
  }

  /** Records that a flag's value has come from Secrets Manager, so that later plans mask the flag too. */
  async saveSecretFlag(flag: string) {
    await this.table.put(this.key(`secret-flag#${flag}`), { flag });
  }

  async secretFlags() {
    const items = await this.table.list(z.object({ flag: z.string() }), this.key('secret-flag#'));
    return items.map(({ flag }) => flag);
  }

  async saveLatestSnapshot({ id: runId, kind }: Run) {
    await this.table.put(this.key(`snapshot#${kind}`), { runId, kind, at: new Date().toISOString() });
  }

  /** The latest run, of this kind or of any, that took a snapshot, and when the snapshot was uploaded. */
  async latestSnapshot(kind?: RunKind) {
    const all = await this.table.list(LatestSnapshot, this.key('snapshot'));
    return all.sort((a, b) => a.at.localeCompare(b.at)).findLast((each) => !kind || each.kind === kind);
  }

  async runWithLatestSnapshot(kind?: RunKind) {
    return (await this.latestSnapshot(kind))?.runId;
  }

  /** Records how the latest run that began to take the cluster to this version has ended. */
  async saveEndOfUpgrade(version: string, end: z.infer<typeof EndOfUpgrade>) {
    await this.table.put(this.key(`end-of-upgrade#${version}`), end);
  }

  endOfUpgrade(version: string) {
    return this.table.get(EndOfUpgrade, this.key(`end-of-upgrade#${version}`));
  }

  /** Backups take no lock, so this is how the latest is found, also if it has failed. */
  async saveLatestBackup(runId: string) {
    await this.table.put(this.key('latest-backup'), { runId });
  }

  async latestBackupId() {
    return (await this.table.get(z.object({ runId: z.string() }), this.key('latest-backup')))?.runId;
  }

  /** When the dispatcher first saw this backup schedule. No backup is expected of the times before that. */
  async firstSeen({ cron, timeZone }: { cron: string; timeZone: string }) {
    const key = this.key(`schedule#${cron}#${timeZone}`);
    const seen = await this.table.get(z.object({ at: z.iso.datetime() }), key);
    if (seen) return seen.at;
    const at = new Date().toISOString();
    await this.table.put(key, { at }, 'absent');
    return at;
  }
}
