import { some } from '../../core/api/findings.ts';

/** The names of nodes or pods for a message, such as "w1, w2 and 4 more". */
export function listNames(items: { name: string }[], most?: number) {
  const names = items.map(({ name }) => name);
  return some(names, most);
}
