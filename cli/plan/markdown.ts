import type { Block, Outline } from './blocks.ts';

/** Escapes markup as HTML entities, which work in every dialect. A zero-width space after @ prevents a mention. */
const plain = (text: string) =>
  text
    .replace(/[&<>\\`*_[\]|~#!$]|(?<=:)\/(?=\/)|(?<=www)\.|^[-+=]|(?<=^\d+)[.)]/g, (mark) => `&#${mark.charCodeAt(0)};`)
    .replaceAll('@', '@&#8203;');

/** Text between backticks stays a code span, which needs no escaping. */
const line = (text: string) =>
  text
    .trim()
    .split(/(`[^`|]+`(?!`))/)
    .map((part, index) => (index % 2 === 1 ? part : plain(part)))
    .join('');

const lines = (text: string) => text.split('\n').map(line).join('<br>');

function fenced(language: string, text: string) {
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

function markdownOf(block: Block) {
  switch (block.kind) {
    case 'paragraph':
      return lines(block.text);
    case 'table': {
      const [head = [], ...rows] = block.rows.map((cells) => cells.map(lines));
      return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
    }
    case 'list':
      return block.items.map((item, index) => `${block.numbered ? `${index + 1}.` : '-'} ${lines(item)}`).join('\n');
    case 'diff':
      return `<details><summary>${plain(block.title.replaceAll('\n', ' '))}</summary>\n\n${fenced('diff', block.diff)}\n\n</details>`;
    case 'finding':
      return `**${block.label}** ${lines(`\`${block.id}\`\n${block.message}\n${block.remedy}`)}`;
  }
}

/** The plan as Markdown, for a pull request. No text that comes from a cluster becomes markup. */
export const asMarkdown = ({ title, sections }: Outline) =>
  [
    `## ${line(title)}`,
    ...sections.flatMap(({ heading, blocks }) => [...(heading ? [`### ${heading}`] : []), ...blocks.map(markdownOf)]),
  ].join('\n\n');
