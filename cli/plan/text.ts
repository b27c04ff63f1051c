import { columns, indent } from '../terminal.ts';
import type { Block, Outline } from './blocks.ts';

function textOf(block: Block) {
  switch (block.kind) {
    case 'paragraph':
      return block.text;
    case 'table':
      return columns(block.rows);
    case 'list':
      return block.items
        .map((item, index) => `${block.numbered ? `${index + 1}.`.padStart(3) : '-'} ${item}`)
        .join('\n');
    case 'diff':
      return `${block.title}\n${indent(block.diff)}`;
    case 'finding':
      return `${block.label} ${block.id}\n${indent(`${block.message}\n${block.remedy}`)}`;
  }
}

export const asText = ({ title, sections }: Outline) =>
  [
    title,
    ...sections.map(({ heading, blocks }) => {
      const body = blocks.map(textOf).join(blocks[0]?.kind === 'finding' ? '\n' : '\n\n');
      return heading ? `${heading.toUpperCase()}\n${body}` : body;
    }),
  ].join('\n\n');
