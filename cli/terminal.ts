import { createInterface } from 'node:readline/promises';

/** Text from a cluster or a file must not be able to steer the terminal. */
export const printable = (text: string) => text.replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, ' ');

/** Data goes to standard output, and everything else to standard error. */
export const print = (text: string) => console.log(printable(text));
export const say = (text: string) => console.error(printable(text));

export function printJson(value: unknown) {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  console.log(JSON.stringify(value, null, 2).replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, escaped));
}

export const indent = (text: string, by = '  ') => text.replace(/^/gm, by);

export function columns(rows: string[][]) {
  const width = (index: number) => Math.max(...rows.map((row) => row[index]?.length ?? 0));
  const widths = rows[0]?.map((_, index) => width(index)) ?? [];
  return rows
    .map((row) =>
      row
        .map((cell, index) => cell.padEnd(widths[index] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export function duration(seconds: number) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 60) return `${whole}s`;
  const two = (number: number) => String(number).padStart(2, '0');
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m${two(whole % 60)}s` : `${Math.floor(minutes / 60)}h${two(minutes % 60)}m`;
}

export const secondsBetween = (from: string, to?: string) =>
  ((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000;

export async function confirm(question: string) {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test((await prompt.question(`${question} [y/N] `)).trim());
  } finally {
    prompt.close();
  }
}
