import { NotYet } from './run/errors.ts';

/** Like `Promise.all`, but waits for all the work before it throws, and prefers a real failure to `NotYet`. */
export async function awaitAll<const T extends readonly unknown[]>(work: T) {
  const settled = await Promise.allSettled<readonly unknown[]>(work);
  const errors: unknown[] = settled.flatMap((each) => (each.status === 'rejected' ? [each.reason] : []));
  if (errors.length > 0) throw errors.find((error) => !(error instanceof NotYet)) ?? errors[0];
  return Promise.all(work);
}

export const onEachNode = <T, R>(nodes: T[], work: (node: T) => Promise<R>) => awaitAll(nodes.map(work));
