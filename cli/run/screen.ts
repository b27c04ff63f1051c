/** Fits a run's summary on one screen. Text that does not fit is cut, but never a path, a link or a command. */

import { listNames } from '../../core/api/findings.ts';
import { describeOperatorAction } from '../../core/api/operator-actions.ts';
import { groupBy } from '../../core/grouping.ts';
import { columns, duration, secondsBetween, timestamp } from '../terminal.ts';
import type { BriefSummary } from './brief-summary.ts';
import type { Next } from './next.ts';
import { describeProgress } from './progress-of.ts';
import type { Summary } from './summary.ts';

interface Size {
  columns: number;
  rows: number;
}

interface Section {
  label: string;
  text: (string | false | undefined)[];
  /** The section's share of the lines when space is short. A section without a weight is neither wrapped nor cut. */
  weight?: number;
}

const MARGIN = 11;
const NARROWEST = 40;
const MAX_NAMED = 3;
const CUT = '… cut to fit: -o json has it all';

export const describeNext = (next: Next[]) => columns(next.map(({ command, why }) => [command, `# ${why}`]));

/** What a parked run is waiting for, if it goes on by itself. */
export function describeWait({ awaiting }: Pick<BriefSummary, 'awaiting'>, now: string) {
  if (!awaiting) return undefined;
  if (awaiting.what === 'approval') return 'an approval';
  if (awaiting.what === 'drain') return `a drain, which it looks at again at ${timestamp(awaiting.resumesAt)}`;
  const { opensAt } = awaiting;
  const when = opensAt && (opensAt > now ? `in ${duration(secondsBetween(now, opensAt))}` : 'now');
  return opensAt ? `the maintenance window at ${timestamp(opensAt)}, ${when}` : 'a maintenance window';
}

export function describeLastBackup({ lastBackup }: Pick<Summary, 'lastBackup'>, now: string) {
  if (!lastBackup) return undefined;
  const { runId, state, startedAt } = lastBackup;
  const ended: Partial<Record<typeof state, string>> = {
    blocked: 'failed; `replank backups` says why',
    'backed-up': 'succeeded',
  };
  const how = ended[state] ?? `is ${state}`;
  return `the last backup, ${runId} of ${duration(secondsBetween(startedAt, now))} ago, ${how}`;
}

export function colourOf({ state }: { state: string }) {
  if (state === 'halted' || state === 'unknown') return 'red';
  if (state === 'succeeded' || state === 'restored') return 'green';
  return ['blocked', 'parked', 'rolled-back', 'aborted', 'interrupted'].includes(state) ? 'yellow' : undefined;
}

function describeNodes({ nodes = [] }: Summary, ago: (time: string) => string) {
  const named = nodes
    .slice(0, nodes.length > MAX_NAMED ? 1 : MAX_NAMED)
    .map(
      ({ name, instanceId, state, since }) => `${name} (${instanceId})${state ? `, ${state} for ${ago(since)}` : ''}`,
    );
  if (nodes.length <= MAX_NAMED) return named;
  const counts = [...groupBy(nodes, ({ state = 'other' }) => [state])].map(([state, all]) => `${all.length} ${state}`);
  return [`${nodes.length} in progress: ${counts.join(', ')}`, `the slowest is ${named}`];
}

function sectionsOf(summary: Summary, now: string): Section[] {
  const { runId, startedAt, endedAt, step, snapshot, backups, orders = [], overrides = [], noReturn = [] } = summary;
  const { attempt } = summary;
  const ago = (time: string) => duration(secondsBetween(time, now));
  const action = orders.findLast(({ refusal }) => !refusal);
  const wait = describeWait(summary, now);
  const run = endedAt
    ? `stopped ${ago(endedAt)} ago at ${timestamp(endedAt)}`
    : `began ${ago(startedAt)} ago at ${timestamp(startedAt)}`;
  const stage = step
    ? `${step.name}, for ${ago(step.since)} since ${timestamp(step.since)}`
    : summary.stoppedAt && `stopped at ${summary.stoppedAt}`;
  const points = noReturn.map(
    ({ point, at, reason }) =>
      `${point === 'etcd' ? 'for etcd' : 'by itself for the cluster'} since ${timestamp(at)}: ${reason}`,
  );
  const overridden = overrides.map(({ finding }) => finding);
  const journalled = [
    action && `${summary.pendingOrder ? 'pending: ' : ''}${describeOperatorAction(action)}`,
    summary.approvedBy && `approved by ${summary.approvedBy}`,
    overridden.length > 0 && `overridden: ${listNames(overridden, MAX_NAMED)}`,
  ];
  const changed = summary.changed?.join('; ') ?? (summary.unsettled ? 'nothing that is finished' : 'nothing');
  const earlier = backups && attempt > 1 && `earlier attempts: the same without -${attempt}, or with a lower number`;
  return [
    { label: 'Run', text: [`${runId}, ${run}`, summary.hop && `in its hop to ${summary.hop}`], weight: 2 },
    { label: 'Stage', text: [stage, summary.progress && describeProgress(summary.progress)], weight: 3 },
    { label: 'Nodes', text: describeNodes(summary, ago), weight: 3 },
    { label: 'Waits for', text: [step?.waitingFor, wait], weight: 3 },
    { label: endedAt ? 'Outcome' : 'Trouble', text: [summary.message], weight: 5 },
    { label: 'Changed', text: [changed], weight: 5 },
    { label: 'Unsettled', text: [summary.unsettled?.join('; ')], weight: 2 },
    { label: 'No return', text: points.toReversed(), weight: 1 },
    { label: 'On record', text: journalled, weight: 1 },
    {
      label: 'Backups',
      text: [
        summary.snapshotFile ?? snapshot,
        backups && `${backups} on the nodes`,
        earlier,
        describeLastBackup(summary, now),
      ],
    },
    { label: 'Console', text: [summary.consoleUrl] },
    { label: 'Next', text: [describeNext(summary.next)] },
  ];
}

const wrapped = (line: string, width: number) =>
  line.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, 'g')) ?? [];

/** The lines below the title. Two rows are left free, for the title and for the shell's next prompt. */
export function screenOf(summary: Summary, now: string, size: Size) {
  const width = Math.max(NARROWEST, size.columns - MARGIN);
  const sections = sectionsOf(summary, now).map(({ label, text, weight = 0 }) => {
    const whole = text.flatMap((each) => (each ? each.split('\n') : []));
    const lines = weight ? whole.flatMap((line) => wrapped(line, width)) : whole;
    return { label, lines, weight, shown: lines.length };
  });
  const rowsOf = (line: string) => Math.ceil((MARGIN + line.length) / (MARGIN + width));
  const height = sections.flatMap(({ lines }) => lines).reduce((sum, line) => sum + rowsOf(line), 0);
  const room = size.rows - 2;
  for (let over = height > room ? height - room + 1 : 0; over > 0; over--) {
    const [longest] = sections
      .filter(({ weight, shown }) => weight > 0 && shown > 1)
      .sort((a, b) => b.shown / b.weight - a.shown / a.weight);
    if (!longest) break;
    longest.shown--;
  }
  const lines = sections.flatMap(({ label, lines, shown }) =>
    lines.slice(0, shown).map((line, index) => {
      const isCut = index === shown - 1 && shown < lines.length;
      return (index === 0 ? label : '').padEnd(MARGIN) + (isCut ? `${line.slice(0, width - 2)} …` : line);
    }),
  );
  return [...lines, ...(sections.some(({ lines, shown }) => shown < lines.length) ? [CUT] : [])].join('\n');
}
