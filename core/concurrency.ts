import pMap from 'p-map';

/** AWS throttles at a few calls a second, and an API server should not be flooded either. */
const DEFAULT_CONCURRENCY = 10;

/** Maps items a few at a time. The earliest error is thrown once all have finished, so no work is left running. */
export function mapConcurrently<T, R>(items: T[], work: (item: T) => Promise<R>, concurrency = DEFAULT_CONCURRENCY) {
  // p-map's AggregateError is in the order of the items, not of the failures.
  const errors: unknown[] = [];
  const remember = (error: unknown) => {
    errors.push(error);
    throw error;
  };
  return pMap(items, (item) => work(item).catch(remember), { concurrency, stopOnError: false }).catch(
    (all: AggregateError) => Promise.reject(errors[0] ?? all.errors[0]),
  );
}
