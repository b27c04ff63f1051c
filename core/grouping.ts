/** Unlike a library's groupBy, an item may have any number of keys, and a key may be an object. */
export function groupBy<T, K>(items: T[], keysOf: (item: T) => K[]) {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    for (const key of keysOf(item)) {
      const group = groups.get(key);
      if (group) group.push(item);
      else groups.set(key, [item]);
    }
  }
  return groups;
}
