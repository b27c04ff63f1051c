import type { OperatorAction } from '../../core/api/operator-actions.ts';
import { describeChange } from '../../core/api/state-changes.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import { isJournalled } from '../../core/run/kinds.ts';
import type { Run } from '../../core/run/run.ts';
import type { Entry } from '../../lambdas/clients/store/journal.ts';
import type { Runs } from '../../lambdas/clients/store/runs.ts';
import { timestamp } from '../terminal.ts';

/** Entries with the same timestamp are sorted in this order, a cause before its effect. `order` is an operator action. */
const KINDS = ['request', 'approval', 'order', 'refusal', 'override', 'state', 'eviction', 'command'] as const;

export interface HistoryEntry {
  at: string;
  runId: string;
  kind: (typeof KINDS)[number];
  by?: string;
  text: string;
  /** For an approval: the run that used it. */
  usedBy?: string;
  /** For a command to a node: its Run Command id and the instance. */
  commandId?: string;
  instanceId?: string;
  /** For an eviction: the pod as namespace/name, and the node that it was on. */
  pod?: string;
  node?: string;
}

function entryOf({ at, runId, by, verb, source, amendment, reason, refusal }: OperatorAction): HistoryEntry {
  const action = [verb, amendment && JSON.stringify(amendment), source && `from ${source}`].filter(Boolean).join(' ');
  const text = `${action}${reason ? `: ${reason}` : ''}${refusal ? `\n${refusal}` : ''}`;
  return { at, runId, kind: refusal ? 'refusal' : 'order', by, text };
}

/** The state changes that the dispatcher's reconcile pass has not journalled yet, worded as they will be. */
const unjournalled = ({ id: runId, changes }: Run, entries: Entry[]) =>
  changes
    .map((change): HistoryEntry => ({ at: change.at, runId, kind: 'state', text: describeChange(change) }))
    .filter(({ at, text }) => !entries.some((each) => each.runId === runId && each.at === at && each.text === text));

async function commandsOf(runs: Runs, runId: string) {
  const sent = await runs.recordsOf(runId).list('sent');
  return sent.map(({ at, operation, node, instanceId, commandId }): HistoryEntry => {
    const text = `${operation} on ${node}`;
    return { at, runId, kind: 'command', text, commandId, instanceId };
  });
}

async function evictionsOf(runs: Runs, runId: string) {
  return (await runs.recordsOf(runId).list('eviction')).map(({ at, namespace, name, node }): HistoryEntry => {
    const pod = `${namespace}/${name}`;
    return { at, runId, kind: 'eviction', text: `${pod} from ${node}`, pod, node };
  });
}

interface Scope {
  run?: string;
  commands: boolean;
  evictions?: boolean;
}

/** What happened to a cluster, or to one of its runs, the oldest first. */
export async function historyOf(runs: Runs, cluster: string, { run, commands, evictions }: Scope) {
  const journal = runs.journalOf(cluster);
  const [entries, actions, overrides, approvals] = await Promise.all([
    journal.entries(run),
    journal.actions(),
    journal.overridesOf(run),
    runs.approvalsOf(cluster).list(),
  ]);
  const ids = run ? [run] : [...new Set([...entries, ...actions].map(({ runId }) => runId))];
  const ofRuns = await mapConcurrently(ids, async (id) => {
    const [found, sent, evicted] = await Promise.all([
      runs.find(id),
      commands ? commandsOf(runs, id) : [],
      evictions ? evictionsOf(runs, id) : [],
    ]);
    return [...(found && isJournalled(found) ? unjournalled(found, entries) : []), ...sent, ...evicted];
  });
  const all: HistoryEntry[] = [
    ...entries.map(({ at, runId, kind, by, text }) => ({ at, runId, kind, by, text })),
    ...actions.map(entryOf),
    ...overrides.map(
      ({ at, runId, by, finding, message }) =>
        ({ at, runId, kind: 'override', by, text: `${finding}: ${message}` }) as const,
    ),
    ...approvals.map(({ at, runId, by, digest, expiresAt, reason, usedBy }): HistoryEntry => {
      const text = `${digest}, until ${timestamp(expiresAt)}${reason ? `: ${reason}` : ''}`;
      return { at, runId, kind: 'approval', by, text, usedBy };
    }),
    ...ofRuns.flat(),
  ];
  return all
    .filter(({ runId, usedBy }) => !run || runId === run || usedBy === run)
    .sort((a, b) => a.at.localeCompare(b.at) || KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
}
