import fc from 'fast-check';

const ROLLS = 64;

/** Choices that depend on the seed alone. */
export function diceOf(seed: number) {
  const rolls = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: ROLLS });
  const below = (count: number) => (rolls.pop() ?? Number.NaN) % count;
  return { below, pick: <T>(choices: readonly T[]) => choices[below(choices.length)] as T };
}
export type Dice = ReturnType<typeof diceOf>;
