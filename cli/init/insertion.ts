import { isMap, isNode, isScalar, type Node, type YAMLMap } from 'yaml';
import { isBlank, offsetOf, parseYaml } from '../../cdk/input/document.ts';
import type { NewEntry } from './entry.ts';

const lineStart = (text: string, offset: number) => text.slice(0, offset).lastIndexOf('\n') + 1;
const indentAt = (text: string, offset: number) => /^[ \t]*/.exec(text.slice(lineStart(text, offset)))?.[0] ?? '';
const nodeOf = (value: unknown) => (isNode(value) ? value : null);

/** In a map with braces, the entry goes after the last one and is written as JSON, which is also valid YAML. */
function insertionInFlowMap(text: string, map: YAMLMap, { name, data }: NewEntry) {
  const last = map.items.at(-1);
  const at = nodeOf(last?.value)?.range?.[1] ?? offsetOf(map) + 1;
  const outer = indentAt(text, offsetOf(map));
  const own = last ? indentAt(text, offsetOf(nodeOf(last.key))) : outer;
  const step = own.slice(outer.length) || '  ';
  const entry = `\n"${name}": ${JSON.stringify(data, null, step)}`.replaceAll('\n', `\n${outer}${step}`);
  return { at, addition: last ? `,${entry}` : entry };
}

/** The offset at which a top-level block ends. Comments directly above the next key belong to that key. */
function endOfBlock(text: string, from: number, next: Node | null) {
  if (!next) {
    const marker = text.slice(from).search(/^(---|\.\.\.)(\s|$)/m);
    return marker < 0 ? text.length : from + marker;
  }
  const isPreamble = new RegExp(`^(\\s*$|${indentAt(text, offsetOf(next))}#)`);
  let end = lineStart(text, offsetOf(next));
  while (end > from && isPreamble.test(text.slice(lineStart(text, end - 1), end))) end = lineStart(text, end - 1);
  return end;
}

function insertionFor(text: string, entry: NewEntry) {
  const { root } = parseYaml(text);
  const pairs = isMap(root) ? root.items : [];
  const index = pairs.findIndex(({ key }) => isScalar(key) && key.source === 'clusters');
  const [key, clusters] = [nodeOf(pairs[index]?.key), nodeOf(pairs[index]?.value)];
  if (isMap(clusters) && clusters.flow) return insertionInFlowMap(text, clusters, entry);

  const outer = root ? indentAt(text, offsetOf(root)) : '';
  const first = isMap(clusters) ? nodeOf(clusters.items[0]?.key) : null;
  const step = (first && indentAt(text, offsetOf(first)).slice(outer.length)) || '  ';
  const lines = [
    ...(key ? [] : [`${outer}clusters:`]),
    ...(isBlank(clusters) ? [] : ['']),
    ...entry.lines(step).map((line) => outer + step + line),
  ];
  const at = root ? endOfBlock(text, offsetOf(key ?? root), key && nodeOf(pairs[index + 1]?.key)) : text.length;
  return { at, addition: `${at === lineStart(text, at) ? '' : '\n'}${lines.join('\n')}\n` };
}

/** Inserts an entry and changes no other byte. `yaml`'s `setIn` would reformat the file, and break a JSON file. */
export function withEntry(text: string, entry: NewEntry) {
  const { at, addition } = insertionFor(text, entry);
  return text.slice(0, at) + addition.replaceAll('\n', /\r\n|\n/.exec(text)?.[0] ?? '\n') + text.slice(at);
}
