/** An item joins the group of each of its keys. */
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
