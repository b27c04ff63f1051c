import {
  type Alias,
  CST,
  isAlias,
  isScalar,
  Lexer,
  type LineCounter,
  type Node,
  Parser,
  parseAllDocuments,
  visit,
} from 'yaml';

export const MAX_DEPTH = 50;
const MAX_TOKENS = 250_000;

/** A mistake that stops a file from being read any further, with its offset in the text. */
export class Unreadable extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

export const offsetOf = (node: Node | null) => node?.range?.[0] ?? 0;

/** Whether the value was left out, as in `key:`, rather than written as `null`. */
export const isBlank = (node: Node | null) =>
  node === null || (isScalar(node) && node.type === 'PLAIN' && node.source === '' && !node.tag);

/**
 * Counts lines and enforces the limits before the real parse, because `yaml` has no limits and very deep nesting can
 * abort Node. Also names two results of pasting from a web page, for which the parser's error would mislead.
 */
function checkTokens(text: string, lines?: LineCounter) {
  const parser = new Parser(lines?.addNewLine);
  lines?.addNewLine(0);
  if (text.includes('\0')) throw new Unreadable(0, 'not text; save the file as UTF-8');
  const refuse = (message: string) => new Unreadable(parser.offset, message);
  let [count, isUnquoted] = [0, false];
  for (const lexeme of new Lexer().lex(text)) {
    if (isUnquoted && lexeme.startsWith('```')) throw refuse('a code fence from Markdown; remove the lines with ```');
    if (isUnquoted && /[\u00a0\u200b\u202f]/.test(lexeme))
      throw refuse('a no-break or zero-width space; type an ordinary space in its place');
    isUnquoted = lexeme === CST.SCALAR;
    if (++count > MAX_TOKENS) throw refuse(`over the limit of ${MAX_TOKENS} YAML tokens; split the file`);
    for (const token of parser.next(lexeme))
      if (token.type === 'error') throw new Unreadable(token.offset, `not valid YAML: ${token.message}`);
    // The parser's stack also holds the document and the current scalar.
    if (parser.stack.length > MAX_DEPTH + 2)
      throw refuse(`nested more than ${MAX_DEPTH} levels deep; check the brackets and indentation`);
  }
}

const STANDARD_TAG = /^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|merge)$/;

export interface InputDocument {
  root: Node | null;
  /** The node that each alias refers to. `Alias.resolve` would walk the whole document for each alias. */
  targets: Map<Alias, Node>;
}

/** Parses the only YAML document in a text. Every scalar but null stays text, exactly as it was written. */
export function parseYaml(original: string, lines?: LineCounter): InputDocument {
  // In YAML a lone CR ends a line. `yaml` ignores that, so a comment would swallow the lines after it.
  const text = original.replace(/\r(?!\n)/g, '\n');
  checkTokens(text, lines);
  const documents = parseAllDocuments(text, {
    schema: 'failsafe',
    customTags: ['null'],
    resolveKnownTags: false,
    // The library's check for duplicate keys takes quadratic time, and does not know that 1.34.3 is v1.34.3.
    uniqueKeys: false,
    prettyErrors: false,
  });
  const [error] = 'empty' in documents ? documents.errors : documents.flatMap(({ errors }) => errors.slice(0, 1));
  if (error) throw new Unreadable(error.pos[0], `not valid YAML: ${error.message}`);
  const [document, second] = documents.filter(({ contents }) => !isBlank(contents));
  if (second) throw new Unreadable(second.range[0], 'a second YAML document begins here; join the two, or remove one');

  const root: Node | null = document?.contents ?? null;
  const anchors = new Map<string, Node>();
  const targets = new Map<Alias, Node>();
  visit(root, {
    Node(_, node) {
      if (node.tag && !STANDARD_TAG.test(node.tag))
        throw new Unreadable(offsetOf(node), `the tag ${node.tag} means nothing here; remove it, or quote the value`);
      if (node.anchor) anchors.set(node.anchor, node);
      if (!isAlias(node)) return;
      const target = anchors.get(node.source);
      if (!target)
        throw new Unreadable(
          offsetOf(node),
          `not valid YAML: *${node.source} has no anchor above it; add one, or quote the value if it is text`,
        );
      targets.set(node, target);
    },
  });
  return { root, targets };
}
