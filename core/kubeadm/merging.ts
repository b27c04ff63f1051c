/** A three-way merge of Kubernetes objects. Hand edits and removals are kept, and the rest follows the change. */

import { isDeepStrictEqual } from 'node:util';
import { parse, stringify } from 'yaml';
import { digestOfValue, KUBERNETES_YAML, normalize } from './manifest.ts';

type Fields = Record<string, unknown>;

export const isMap = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A default that the API server filled in is not an edit. An empty map, such as `emptyDir`, differs from none. */
const isSame = (a: unknown, b: unknown) =>
  isDeepStrictEqual(a, b) ||
  (((a ?? null) === null) === ((b ?? null) === null) && isDeepStrictEqual(normalize(a), normalize(b)));

/** The key that identifies a list item across a change, or undefined if the item has no such key. */
function identityOf(item: unknown) {
  if (typeof item === 'string') return /^--[^=]+/.exec(item)?.[0];
  if (!isMap(item) || 'kind' in item) return undefined;
  const port = item.containerPort ?? item.port;
  const identity = item.mountPath ?? (port === undefined ? item.name : `${port}/${item.protocol ?? 'TCP'}`);
  return identity === undefined ? undefined : String(identity);
}

/** A repeated item, such as a repeated flag, is told apart by the number of its occurrence. */
function byIdentity(list: unknown[]) {
  const items = new Map<string, unknown>();
  for (const item of list) {
    const identity = identityOf(item) ?? digestOfValue(normalize(item));
    let key = identity;
    for (let count = 2; items.has(key); count++) key = `${identity} (${count})`;
    items.set(key, item);
  }
  return items;
}

class Merge {
  /** The paths at which an edit and the change disagree. The edit wins. */
  readonly conflicts: string[] = [];

  of(from: unknown, to: unknown, live: unknown, path: string): unknown {
    if (isSame(from, to) || isSame(live, to)) return live;
    if (isMap(to) && isMap(live) && (isMap(from) || from === undefined)) return this.ofMaps(from ?? {}, to, live, path);
    if (Array.isArray(to) && Array.isArray(live) && (Array.isArray(from) || from === undefined))
      return this.ofLists(from ?? [], to, live, path);
    if (isSame(live, from)) return to;
    if (isMap(from) && isMap(live) && to === undefined && path.endsWith('s')) return this.ofMaps(from, {}, live, path);
    const areTexts = typeof from === 'string' && typeof to === 'string' && typeof live === 'string';
    if (areTexts && /\.(ClusterConfiguration|kubelet)$/.test(path)) {
      const read = (text: string): unknown => parse(text, KUBERNETES_YAML);
      return stringify(this.of(read(from), read(to), read(live), path), KUBERNETES_YAML);
    }
    if (live !== undefined) this.conflicts.push(path);
    return live;
  }

  private ofMaps(from: Fields, to: Fields, live: Fields, path: string) {
    const merged = Object.keys({ ...live, ...to }).map((key) => [
      key,
      this.of(from[key], to[key], live[key], path ? `${path}.${key}` : key),
    ]);
    return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
  }

  private ofLists(fromList: unknown[], toList: unknown[], liveList: unknown[], path: string) {
    const [from, to, live] = [byIdentity(fromList), byIdentity(toList), byIdentity(liveList)];
    // RBAC rules and plain arguments have no identity. If the edit and the change both altered such an item, adding
    // the changed item would grant a revoked permission again, or displace the edit.
    const hasOwnUnnamedItem = (items: typeof live, other: typeof live) =>
      [...items].some(([key, item]) => !identityOf(item) && !other.has(key) && !live.has(key));
    if (hasOwnUnnamedItem(from, to) && hasOwnUnnamedItem(to, from)) {
      this.conflicts.push(path);
      return liveList;
    }
    const keys = [...live.keys()];
    let previous = -1;
    for (const key of to.keys()) {
      if (!keys.includes(key)) keys.splice(previous + 1, 0, key);
      previous = keys.indexOf(key);
    }
    return keys
      .map((key) => this.of(from.get(key), to.get(key), live.get(key), `${path}[${key}]`))
      .filter((item) => item !== undefined);
  }
}

/** Applies the change between `from` and `to` to `live`, which may have been edited since it equalled `from`. */
export function merge(from: unknown, to: unknown, live: unknown) {
  const merging = new Merge();
  return { merged: merging.of(from, to, live, ''), conflicts: merging.conflicts };
}
