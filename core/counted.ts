/** A number with its noun, for a noun whose plural ends in "s". */
export const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;
