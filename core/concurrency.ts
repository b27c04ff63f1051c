/** AWS throttles at a few calls a second, and an API server should not be flooded either. */
const AT_ONCE = 10;

/** Works on some items, a few at a time. No work is left in flight: the first error is thrown at the end. */
export async function inTurns<T, R>(items: T[], work: (item: T) => Promise<R>, atOnce = AT_ONCE) {
  const results: R[] = [];
  const errors: unknown[] = [];
  const queue = items.entries();
  const worker = async () => {
    for (const [index, item] of queue) {
      await work(item).then(
        (result) => {
          results[index] = result;
        },
        (error) => errors.push(error),
      );
    }
  };
  await Promise.all(Array.from({ length: atOnce }, worker));
  if (errors.length > 0) throw errors[0];
  return results;
}
