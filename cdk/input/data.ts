import { isAlias, isMap, isNode, isScalar, isSeq, type Node, type YAMLMap } from 'yaml';
import * as z from 'zod';
import { type Form, formsOf, formsUnder } from '../../core/api/schema-forms.ts';
import { type InputDocument, isBlank, MAX_DEPTH, offsetOf, Unreadable } from './document.ts';
import { allows, isNull, scalarAs } from './scalars.ts';

const MAX_VALUES = 200_000;
const MAX_CHARACTERS = 4_000_000;

/** Top-level keys that replank ignores: `x-…` is a place to define anchors, and `$schema` is for editors. */
export const IGNORED_KEY = /^(x-|\$schema$)/;

type Path = PropertyKey[];
type Entry = { key: string; offset: number; value: unknown };

/** A key as the schema will normalize it, such as v1.34.3 for 1.34.3. */
function normalizedKey(key: string, forms: Form[]) {
  const record = forms.find((form) => form instanceof z.ZodRecord);
  return String((record && z.safeParse(record.keyType, key).data) ?? key);
}

/**
 * Converts a document to plain data, with each scalar typed by the schema that will validate it, and records each key's
 * offset. The library's `toJS` would lose the offsets, and its `maxAliasCount` does not bound the expanded size.
 */
export function toData({ root, targets }: InputDocument, schema: z.ZodType) {
  const offsets = new Map<string, number>();
  const expanded = { values: 0, characters: 0 };

  /** Resolves an alias. Every node is read through this function, so the limits hold with all aliases expanded. */
  function resolve(written: unknown): Node | null {
    if (!isNode(written)) return null;
    const node = isAlias(written) ? (targets.get(written) ?? null) : written;
    const text = (isScalar(node) && node.source) || '';
    expanded.values += 1;
    expanded.characters += text.length;
    if (expanded.values > MAX_VALUES || expanded.characters > MAX_CHARACTERS) {
      const limit = `${MAX_VALUES} keys and values or ${MAX_CHARACTERS} characters`;
      throw new Unreadable(offsetOf(written), `with its aliases written out, the file is over ${limit}; repeat less`);
    }
    if (text.includes('\uFFFD')) throw new Unreadable(offsetOf(node), 'not valid UTF-8; save the file as UTF-8');
    return node;
  }

  /** A map's own entries, followed by those that `<<` merges in. The first entry for a key wins. */
  function entriesOf(map: YAMLMap, forms: Form[], depth: number) {
    if (depth > MAX_DEPTH)
      throw new Unreadable(offsetOf(map), `merged more than ${MAX_DEPTH} levels deep; no map may merge itself`);
    const entries = new Map<string, Entry>();
    let merge: Entry | undefined;
    for (const pair of map.items) {
      const node = resolve(pair.key);
      if (!isScalar(node)) throw new Unreadable(offsetOf(node ?? map), 'a key must be text; quote it');
      const entry = { key: node.source ?? '', offset: offsetOf(node), value: pair.value };
      if (entry.key in Object.prototype)
        throw new Unreadable(entry.offset, `"${entry.key}" cannot be a key; choose another name`);
      const name = normalizedKey(entry.key, forms);
      const first = entries.get(name)?.key;
      if (first !== undefined) {
        const as = first === entry.key ? '' : ` (first as "${first}")`;
        const remedy = name === '<<' ? 'write <<: [*one, *other]' : 'keep one';
        throw new Unreadable(entry.offset, `the key "${entry.key}" is given twice${as}; ${remedy}`);
      }
      entries.set(name, entry);
      if (name === '<<') merge = entry;
    }
    if (!merge) return entries;
    entries.delete('<<');
    const merged = resolve(merge.value);
    for (const source of isSeq(merged) ? merged.items.map(resolve) : [merged]) {
      if (!isMap(source)) throw new Unreadable(merge.offset, '<< takes a map or a list of maps, as in <<: *defaults');
      for (const [name, entry] of entriesOf(source, forms, depth + 1)) if (!entries.has(name)) entries.set(name, entry);
    }
    return entries;
  }

  function mapOf(map: YAMLMap, forms: Form[], path: Path) {
    const data: Record<string, unknown> = {};
    for (const { key, offset, value } of entriesOf(map, forms, 0).values()) {
      if (path.length === 0 && IGNORED_KEY.test(key)) continue;
      const [node, under, here] = [resolve(value), formsUnder(forms, key), [...path, key]];
      offsets.set(JSON.stringify(here), offset);
      // Where null means "remove this entry", a forgotten value must not be read as null.
      if (isBlank(node) && allows(under, 'null'))
        throw new Unreadable(offset, `${here.join('.')}: has no value; give one, or write null to remove it`);
      const isAbsent = isNull(node) && allows(forms, 'object') && under.length > 0 && !allows(under, 'null');
      if (!isAbsent) data[key] = valueFrom(node, under, here);
    }
    return data;
  }

  /** The recursion goes no deeper than the schema, so it also ends for an alias inside its own anchor. */
  function valueFrom(node: Node | null, forms: Form[], path: Path): unknown {
    if (isNull(node) || forms.length === 0) return null;
    if (isMap(node)) return mapOf(node, forms, path);
    if (!isSeq(node)) return isScalar(node) ? scalarAs(forms, node) : null;
    return node.items.map((item, index) => {
      if (isNode(item)) offsets.set(JSON.stringify([...path, index]), offsetOf(item));
      return valueFrom(resolve(item), formsUnder(forms, index), [...path, index]);
    });
  }

  /** The offset of the key at this path or, if the file lacks that key, of its nearest ancestor. */
  const offsetAt = (path: Path): number =>
    path.length === 0 ? offsetOf(root) : (offsets.get(JSON.stringify(path)) ?? offsetAt(path.slice(0, -1)));

  return { data: valueFrom(resolve(root), formsOf(schema), []), offsetAt };
}
