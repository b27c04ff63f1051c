import { setTimeout } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { mapConcurrently } from '../../../core/concurrency.ts';

it('keeps to the limit, and returns the results in the order of the items', async () => {
  let [running, peak] = [0, 0];
  const work = async (delay: number) => {
    peak = Math.max(peak, ++running);
    await setTimeout(delay);
    running--;
    return delay;
  };
  expect(await mapConcurrently([9, 1, 5, 2], work, 2)).toEqual([9, 1, 5, 2]);
  expect(peak).toBe(2);
});

it('throws the earliest error itself, once every item has finished', async () => {
  const [late, early] = [new Error('late'), new Error('early')];
  const finished: string[] = [];
  const items = [
    () => setTimeout(5).then(() => Promise.reject(late)),
    () => Promise.reject(early),
    () => setTimeout(10).then(() => finished.push('last')),
  ];
  await expect(mapConcurrently(items, (item) => item(), 2)).rejects.toBe(early);
  expect(finished).toEqual(['last']);
});
