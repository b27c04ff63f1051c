import { listNames } from '../../core/api/findings.ts';

/** The names of nodes or pods for a message, such as "w1, w2 and 4 more". */
export function namesOf(items: { name: string }[], most?: number) {
  const names = items.map(({ name }) => name);
  return listNames(names, most);
}
