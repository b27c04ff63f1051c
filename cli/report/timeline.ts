/** The report's chart: a row for each node, time from left to right, and a colour for each category. */

import { sumBy } from 'es-toolkit';
import { counted } from '../../core/counted.ts';
import { groupBy } from '../../core/grouping.ts';
import { CATEGORIES } from '../../core/procedures/steps.ts';
import { duration, timestamp } from '../terminal.ts';
import { type Axis, axisFor } from './axis.ts';
import { folded, html, table } from './html.ts';
import type { PoolNode, Span, StepSpan } from './spans.ts';

/** With more pool nodes than this, each pool gets its own chart. A pool with more gets unlabelled rows. */
const MAX_NAMED = 30;
const SLOWEST_SHOWN = 5;
const PIXELS = { axis: 22, row: 22, crowd: 500 };

interface Lane {
  name: string;
  spans: Span[];
}

const percent = (value: number) => `${value.toFixed(3)}%`;
const timeOf = (time: number) => timestamp(new Date(time).toISOString());
const lengthOf = ({ from, until }: Span) => (until - from) / 1000;

function bar(span: Span, lane: string, { xOf }: Axis, y: number, height: number) {
  const { title, category, from, until, back, end } = span;
  // A minimum width keeps very short steps visible.
  const width = Math.max(xOf(until) - xOf(from), end === 'failed' ? 0.5 : 0.1);
  const place = html`x="${percent(Math.min(xOf(from), 100 - width))}" width="${percent(width)}" y="${y.toFixed(2)}" height="${height.toFixed(2)}"`;
  const tip = `${lane}: ${title}, ${duration(lengthOf(span))} from ${timeOf(from)}${end ? `, ${end}` : ''}`;
  return html`<rect class="${end === 'failed' ? end : category}" ${place}><title>${tip}</title></rect>${
    back && html`<rect class="back" ${place}/>`
  }`;
}

function chart(heading: string | undefined, lanes: Lane[]) {
  const axis = axisFor(lanes.flatMap(({ spans }) => spans));
  const isCrowded = lanes.length > 2 * MAX_NAMED || (heading !== undefined && lanes.length > MAX_NAMED);
  const row = isCrowded ? Math.min(PIXELS.crowd / lanes.length, 8) : PIXELS.row;
  const [gap, height] = [isCrowded ? 0 : 3, PIXELS.axis + row * lanes.length];
  const names = isCrowded
    ? html`<div>${counted(lanes.length, 'node')}, the first at the top</div>`
    : lanes.map(({ name }) => html`<div class="name" title="${name}">${name}</div>`);
  const bars = lanes.map(({ name, spans }, index) => {
    const y = PIXELS.axis + index * row + gap;
    // A failure among a thousand rows would be too thin to find.
    return html`${spans.map((span) => bar(span, name, axis, y, Math.max(row - 2 * gap, span.end === 'failed' ? 4 : 0)))}\n`;
  });
  return html`${heading && html`<h3>${heading}</h3>`}<div class="chart"><div class="names">${names}</div>
<svg class="${isCrowded ? 'crowded' : 'roomy'}" height="${Math.ceil(height) + 4}" role="img" aria-label="Nodes against time">
${axis.ticks.map((time) => {
  const x = percent(axis.xOf(time));
  return html`<line x1="${x}" x2="${x}" y1="4" y2="100%"/><text x="${x}" dx="4" y="14">${timeOf(time).slice(11, 19)}</text>`;
})}
${axis.folds.map(
  ({ x, width, seconds }) =>
    html`<rect class="fold" x="${percent(x)}" width="${percent(width)}" height="100%"/><text class="fold" x="${percent(x + width / 2)}" y="14">${duration(seconds)}</text>`,
)}
${bars}</svg></div>`;
}

const secondsOf = ({ spans }: PoolNode) => sumBy(spans, lengthOf);

function nodeTable(nodes: PoolNode[]) {
  const rows = nodes.map((node) => {
    const [longest] = node.spans.toSorted((a, b) => lengthOf(b) - lengthOf(a));
    const began = timeOf(node.spans[0]?.from ?? 0);
    const slowest = longest && `${longest.title}, ${duration(lengthOf(longest))}`;
    return [node.name, node.instanceId, began, duration(secondsOf(node)), slowest, node.result];
  });
  return table(['Node', 'Instance', 'Began', 'Took', 'Longest stage', 'Result'], rows);
}

function poolChart(pool: string, nodes: PoolNode[]) {
  const hasFailed = ({ result }: PoolNode) => Number(result === 'failed');
  const notable = nodes.toSorted((a, b) => hasFailed(b) - hasFailed(a) || secondsOf(b) - secondsOf(a));
  return html`${chart(`Pool ${pool}`, nodes)}${
    nodes.length > MAX_NAMED &&
    html`<p>Those that failed, or took longest:</p>${nodeTable(notable.slice(0, SLOWEST_SHOWN))}`
  }`;
}

function legend(spans: Span[]) {
  const keys = [
    ...Object.entries(CATEGORIES).filter(([category]) => spans.some((span) => span.category === category)),
    ...(spans.some(({ end }) => end === 'failed') ? [['failed', 'Failed']] : []),
    ...(spans.some(({ back }) => back) ? [['back', 'Going back, or stopping']] : []),
  ];
  return html`<ul class="legend">${keys.map(
    ([name, text]) =>
      html`<li><svg width="14" height="14">${name === 'back' && html`<rect class="prepare" width="14" height="14"/>`}<rect class="${name}" width="14" height="14"/></svg>${text}</li>`,
  )}</ul>`;
}

const HATCHING = html`<svg width="0" height="0" class="patterns"><pattern id="hatching" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="2" height="6" fill="#000" opacity=".6"/></pattern></svg>`;

export function timeline(steps: StepSpan[], nodes: PoolNode[]) {
  const isDrawnByNode = ({ step: { kind, pool } }: StepSpan) =>
    (kind === 'replace-pool' || kind === 'upgrade-pool') && nodes.some((node) => node.pool === pool);
  const hasChartPerPool = nodes.length > MAX_NAMED;
  // A pool's step can fail although none of its nodes did, as when a health gate keeps failing.
  const failsAlone = (span: StepSpan) =>
    span.end === 'failed' &&
    !nodes.some(({ spans }) =>
      spans.some(({ end, from }) => end === 'failed' && span.from <= from && from <= span.until),
    );
  const own = steps.flatMap((span) =>
    isDrawnByNode(span) ? (failsAlone(span) ? { ...span, from: span.until } : []) : span,
  );
  const byNode = groupBy(own, ({ step }) => [step.node?.name ?? 'cluster']);
  const lanes = [...byNode].map(([name, spans]) => ({ name, spans }));
  const pools = [...groupBy(nodes, ({ pool }) => [pool])];
  const stepRows = steps.map((span) => [timeOf(span.from), duration(lengthOf(span)), span.title, span.end, span.note]);
  return html`${HATCHING}${legend([...lanes, ...nodes].flatMap(({ spans }) => spans))}
${hasChartPerPool ? [chart(undefined, lanes), pools.map(([pool, all]) => poolChart(pool, all))] : chart(undefined, [...lanes, ...nodes])}
<p class="quiet">Times are UTC. Point at a bar for its step. A grey band folds up a time in which none of its chart's rows was worked on.</p>
${folded(`The run's ${counted(steps.length, 'step')}`, table(['Began', 'Took', 'Step', '', 'Note'], stepRows))}
${nodes.length > 0 && folded(`The pools' ${counted(nodes.length, 'node')}`, nodeTable(nodes))}`;
}
