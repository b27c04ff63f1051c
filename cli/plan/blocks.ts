export type Block =
  | { kind: 'paragraph'; text: string }
  | { kind: 'table'; rows: string[][] }
  | { kind: 'list'; items: string[]; numbered?: boolean }
  | { kind: 'diff'; title: string; diff: string }
  | { kind: 'finding'; label: string; id: string; message: string; remedy: string };

/** A plan's content, which text.ts and markdown.ts render. */
export interface Outline {
  title: string;
  sections: { heading?: string; blocks: Block[] }[];
}
