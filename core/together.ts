import { NotYet } from './run/errors.ts';

/** Like `Promise.all`, but no work is left in flight, and a real failure wins over a wait. */
export async function together<const T extends readonly unknown[]>(work: T) {
  const settled = await Promise.allSettled<readonly unknown[]>(work);
  const errors: unknown[] = settled.flatMap((each) => (each.status === 'rejected' ? [each.reason] : []));
  if (errors.length > 0) throw errors.find((error) => !(error instanceof NotYet)) ?? errors[0];
  return Promise.all(work);
}

/** Works on several nodes side by side. */
export const onEach = <T, R>(nodes: T[], work: (node: T) => Promise<R>) => together(nodes.map(work));
