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
  if (minutes < 60) return `${minutes}m${two(whole % 60)}s`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours}h${two(minutes % 60)}m` : `${Math.floor(hours / 24)}d${two(hours % 24)}h`;
}

export const secondsBetween = (from: string, to?: string) =>
  ((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000;

export async function ask(question: string) {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return (await prompt.question(`${printable(question)} `)).trim();
  } finally {
    prompt.close();
  }
}

export const confirm = async (question: string) => /^y(es)?$/i.test(await ask(`${question} [y/N]`));
