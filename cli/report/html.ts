import { printable } from '../terminal.ts';

/** Trusted markup. Only the `html` tag creates it, so every other value in a page is escaped as text. */
class Html {
  constructor(readonly markup: string) {}
}

export type { Html };

type Content = Html | string | number | false | undefined | Content[];

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(markupOf).join('');
  if (content === undefined || content === false) return '';
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template tag that escapes its values. A value is safe between tags, or in a quoted attribute. */
export const html = (parts: TemplateStringsArray, ...values: Content[]) =>
  new Html(String.raw({ raw: parts }, ...values.map(markupOf)));

export const table = (head: string[], rows: Content[][]) =>
  html`<table><thead><tr>${head.map((cell) => html`<th>${cell}</th>`)}</tr></thead><tbody>
${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>\n`)}</tbody></table>`;

export const folded = (summary: string, content: Content) =>
  html`<details><summary>${summary}</summary>${content}</details>`;
