import type { Edge, State } from './graph.ts';

/** A group stands for several states. */
export type Shape = State['Type'] | 'Group';

const BRACKETS: Record<Shape, [string, string]> = {
  Task: ['[', ']'],
  Choice: ['{{', '}}'],
  Wait: ['(', ')'],
  Succeed: ['([', '])'],
  Fail: ['([', '])'],
  Group: ['[[', ']]'],
};

const idOf = (name: string) => name.replace(/\W+/g, '_');

export const markdownBlock = (lines: string[]) =>
  ['```mermaid', 'flowchart TD', ...lines.map((line) => `  ${line}`), '```'].join('\n');

/** A flowchart in a Markdown block. Of several edges between the same two nodes, only the first is drawn. */
export function flowchart(nodes: [name: string, shape: Shape][], edges: Edge[]) {
  const distinct = edges.filter((edge) => edge === edges.find(({ from, to }) => from === edge.from && to === edge.to));
  return markdownBlock([
    ...nodes.map(([name, shape]) => idOf(name) + BRACKETS[shape].join(`"${name}"`)),
    ...distinct.map(
      ({ from, to, label, isDotted }) =>
        `${idOf(from)} ${isDotted ? '-.->' : '-->'}${label ? `|"${label}"|` : ''} ${idOf(to)}`,
    ),
  ]);
}
