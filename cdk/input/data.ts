import { isAlias, isMap, isNode, isScalar, isSeq, type Node, type YAMLMap } from 'yaml';
import * as z from 'zod';
import { type Form, formsOf, formsUnder } from '../../core/kubeadm/flag-forms.ts';
import { DEEPEST, type InputDocument, isBlank, offsetOf, Unreadable } from './document.ts';
import { allows, isNull, scalarAs } from './scalars.ts';

const MOST_VALUES = 200_000;
const MOST_CHARACTERS = 4_000_000;

/** Keys at the top that give anchors, and an editor's schema, a home. */
export const IGNORED_KEY = /^(x-|\$schema$)/;

type Path = PropertyKey[];
type Entry = { key: string; offset: number; value: unknown };

/** The name that a key has once the schema has read it, such as v1.34.3 for 1.34.3. */
function normalised(key: string, forms: Form[]) {
  const record = forms.find((form) => form instanceof z.ZodRecord);
  return String((record && z.safeParse(record.keyType, key).data) ?? key);
}

/** Turns a document into plain data, guided by the schema that will check it, and notes where each part stood. */
export function dataIn({ root, targets }: InputDocument, schema: z.ZodType) {
  const offsets = new Map<string, number>();
  const spent = { values: 0, characters: 0 };

  /** Every node is reached through here, so that aliases cannot multiply the work without end. */
  function follow(written: unknown): Node | null {
    if (!isNode(written)) return null;
    const node = isAlias(written) ? (targets.get(written) ?? null) : written;
    const text = (isScalar(node) && node.source) || '';
    spent.values += 1;
    spent.characters += text.length;
    if (spent.values > MOST_VALUES || spent.characters > MOST_CHARACTERS) {
      const limit = `${MOST_VALUES} keys and values or ${MOST_CHARACTERS} characters`;
      throw new Unreadable(offsetOf(written), `with its aliases written out, the file is over ${limit}; repeat less`);
    }
    if (text.includes('\uFFFD')) throw new Unreadable(offsetOf(node), 'not valid UTF-8; save the file as UTF-8');
    return node;
  }

  /** A map's own entries, then those that `<<` brings in. The first to have a key keeps it. */
  function entriesOf(map: YAMLMap, forms: Form[], depth: number) {
    if (depth > DEEPEST)
      throw new Unreadable(offsetOf(map), `merged more than ${DEEPEST} levels deep; no map may merge itself`);
    const entries = new Map<string, Entry>();
    let merge: Entry | undefined;
    for (const pair of map.items) {
      const node = follow(pair.key);
      if (!isScalar(node)) throw new Unreadable(offsetOf(node ?? map), 'a key must be text; quote it');
      const entry = { key: node.source ?? '', offset: offsetOf(node), value: pair.value };
      if (entry.key in Object.prototype)
        throw new Unreadable(entry.offset, `"${entry.key}" cannot be a key; choose another name`);
      const name = normalised(entry.key, forms);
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
    const merged = follow(merge.value);
    for (const source of isSeq(merged) ? merged.items.map(follow) : [merged]) {
      if (!isMap(source)) throw new Unreadable(merge.offset, '<< takes a map or a list of maps, as in <<: *defaults');
      for (const [name, entry] of entriesOf(source, forms, depth + 1)) if (!entries.has(name)) entries.set(name, entry);
    }
    return entries;
  }

  function mapOf(map: YAMLMap, forms: Form[], path: Path) {
    const data: Record<string, unknown> = {};
    for (const { key, offset, value } of entriesOf(map, forms, 0).values()) {
      if (path.length === 0 && IGNORED_KEY.test(key)) continue;
      const [node, under, here] = [follow(value), formsUnder(forms, key), [...path, key]];
      offsets.set(JSON.stringify(here), offset);
      // Where null is an order, a value that somebody forgot must not give it.
      if (isBlank(node) && allows(under, 'null'))
        throw new Unreadable(offset, `${here.join('.')}: has no value; give one, or write null to remove it`);
      const isAbsent = isNull(node) && allows(forms, 'object') && under.length > 0 && !allows(under, 'null');
      if (!isAbsent) data[key] = valueFrom(node, under, here);
    }
    return data;
  }

  /** It goes no deeper than the schema does, so an alias inside its own anchor ends too. */
  function valueFrom(node: Node | null, forms: Form[], path: Path): unknown {
    if (isNull(node) || forms.length === 0) return null;
    if (isMap(node)) return mapOf(node, forms, path);
    if (!isSeq(node)) return isScalar(node) ? scalarAs(forms, node) : null;
    return node.items.map((item, index) => {
      if (isNode(item)) offsets.set(JSON.stringify([...path, index]), offsetOf(item));
      return valueFrom(follow(item), formsUnder(forms, index), [...path, index]);
    });
  }

  /** Where the key at this path is, or the nearest one above it. */
  const offsetAt = (path: Path): number =>
    path.length === 0 ? offsetOf(root) : (offsets.get(JSON.stringify(path)) ?? offsetAt(path.slice(0, -1)));

  return { data: valueFrom(follow(root), formsOf(schema), []), offsetAt };
}
