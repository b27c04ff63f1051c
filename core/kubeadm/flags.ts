export type Flag = [name: string, value: string];

/** The flags in a command line, in order and with any repeats. */
export const flagsIn = (words: string[]) =>
  words.flatMap((word, index): Flag[] => {
    const [, name, value] = /^--?([^=-][^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    const next = words[index + 1];
    return name ? [[name, value ?? (next === undefined || next.startsWith('-') ? 'true' : next)]] : [];
  });

export const valuesOf = (flags: Flag[], name: string) =>
  flags.flatMap(([each, value]) => (each === name ? [value] : []));

export const itemsOf = (flags: Flag[], name: string) =>
  valuesOf(flags, name)
    .flatMap((value) => value.split(','))
    .map((item) => item.trim())
    .filter(Boolean);

/** These flags would make a program skip the check of its other arguments. */
const INFORMATION_FLAGS = ['version', 'help', 'h'];

/** The flags to test against a binary. Feature gates come first, one per flag, since other flags depend on them. */
export const flagsToProbe = (flags: Flag[]): Flag[] => [
  ...itemsOf(flags, 'feature-gates').map((gate): Flag => ['feature-gates', gate]),
  ...flags.filter(([name]) => name !== 'feature-gates' && !INFORMATION_FLAGS.includes(name)),
];

export const formatFlag = ([name, value]: Flag) => `--${name}=${value}`;
