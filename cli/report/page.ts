/** A run's report as one self-contained HTML page, with no script and nothing to fetch. */

import type { Finding } from '../../core/api/findings.ts';
import type { Plan } from '../../core/api/plan.ts';
import { maskText } from '../../core/policy/masking.ts';
import type { RecordOf } from '../../core/run/records.ts';
import { diffsOf } from '../plan/outline.ts';
import type { RunDetails } from '../run/details.ts';
import type { HistoryEntry } from '../run/history.ts';
import { colourOf } from '../run/screen.ts';
import type { Summary } from '../run/summary.ts';
import { duration, secondsBetween, timestamp } from '../terminal.ts';
import { html, table } from './html.ts';
import { poolNodesIn, spansOfSteps } from './spans.ts';
import { STYLE } from './style.ts';
import { timeline } from './timeline.ts';

interface ReportInput {
  summary: Summary;
  details: RunDetails;
  /** For each segment of the run's steps, the record of why the segment began. */
  segmentReasons: (RecordOf<'turn'> | undefined)[];
  history: HistoryEntry[];
  place: string;
  now: number;
}

const CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'";

function facts({ summary, place, now }: ReportInput) {
  const { startedAt, endedAt, step, snapshot, backups, consoleUrl } = summary;
  const took = duration(secondsBetween(startedAt, endedAt ?? now));
  const all = {
    Run: `${summary.runId}, in ${place}`,
    Time: `${took} from ${timestamp(startedAt)}${endedAt ? ` to ${timestamp(endedAt)}` : ', and not over'}`,
    Requested: `by ${summary.requestedBy}`,
    Approved: summary.approvedBy && `by ${summary.approvedBy}`,
    Stage: step && maskText([step.name, step.waitingFor].filter(Boolean).join(': ')),
    Changed: summary.changed?.join('\n') ?? 'nothing',
    Unsettled: summary.unsettled?.join('\n'),
    'No return': summary.noReturn
      ?.map(({ point, at, reason }) => `${point}, since ${timestamp(at)}: ${reason}`)
      .join('\n'),
    Snapshot: summary.snapshotFile ?? snapshot,
    Backups: backups && `${backups} on the nodes`,
    Console: consoleUrl && html`<a href="${consoleUrl}" rel="noreferrer">The latest execution</a>`,
  };
  return html`<dl>${Object.entries(all).map(([name, value]) => value && html`<dt>${name}</dt><dd>${value}</dd>\n`)}</dl>`;
}

function diffLine(line: string) {
  if (line.startsWith('+')) return html`<ins>${line}</ins>\n`;
  return line.startsWith('-') ? html`<del>${line}</del>\n` : html`${line}\n`;
}

/** Takes every plan, since a later plan shows only the remaining work. Secrets in the diffs are already masked. */
const diffs = (plans: Plan[]) =>
  diffsOf({ diffs: plans.flatMap((plan) => plan.diffs) }).map(
    ({ title, diff }) => html`<h3>${title}</h3><pre>${diff.split('\n').map(diffLine)}</pre>\n`,
  );

function finding({ id, severity, overridden, message, remedy }: Finding, isCurrent: boolean) {
  const label = overridden ? 'overridden' : severity;
  return html`<div class="finding"><h3><span class="${label}">${label}</span> <code>${id}</code>${
    !isCurrent && html` <span class="quiet">in an earlier plan</span>`
  }</h3><p>${maskText(message)}</p><p class="quiet">${remedy}</p></div>\n`;
}

function findings(plans: Plan[]) {
  const current = plans.at(-1)?.findings ?? [];
  const byId = new Map(plans.flatMap((plan) => plan.findings).map((each) => [each.id, each]));
  const earlier = [...byId.values()].filter((each) => !current.includes(each));
  return [...current.map((each) => finding(each, true)), ...earlier.map((each) => finding(each, false))];
}

const orNone = <T>(items: T[]) => (items.length > 0 ? items : html`<p class="quiet">None.</p>`);

/** Reports get shared, so text that came from the cluster is masked for secrets once more. */
export function reportPage(input: ReportInput) {
  const { summary, details, segmentReasons, history, now } = input;
  const { cluster, to, state, message } = summary;
  const steps = spansOfSteps(details, segmentReasons, now).map((span) => ({
    ...span,
    note: span.note && maskText(span.note),
  }));
  const journal = history.map(({ at, kind, by, text }) => [timestamp(at), kind, by, maskText(text)]);
  const title = `${cluster}${to ? ` to ${to}` : ''}`;
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${CONTENT_SECURITY_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}: ${state}</title>
${STYLE}</head><body>
<h1>${title}: <span class="${colourOf(summary)}">${state}</span></h1>
${message && html`<pre>${maskText(message)}</pre>`}
${facts(input)}
<h2>Timeline</h2>
${timeline(steps, poolNodesIn(details, steps, now))}
<h2>Findings</h2>
${orNone(findings(details.plans))}
<h2>Diffs, as planned</h2>
${orNone(diffs(details.plans))}
<h2>Journal</h2>
${table(['Time', 'Kind', 'By', 'What'], journal)}
<p class="quiet">Written by replank at ${timestamp(new Date(now).toISOString())}.</p>
</body></html>
`.markup;
}
