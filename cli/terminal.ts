import { once } from 'node:events';
import { createInterface } from 'node:readline/promises';
import { styleText } from 'node:util';

const CONTROL_CHARACTERS = /(?!\n)[\p{Cc}\p{Bidi_Control}]/gu;

/** Blanks out control characters, so that text from a cluster or a file cannot control the terminal. */
export const printable = (text: string) => text.replace(CONTROL_CHARACTERS, ' ');

/** `print` writes data to standard output. `say` writes everything else to standard error. */
export function print(text: string, colour?: 'red' | 'green' | 'yellow') {
  // `styleText` honours NO_COLOR and TERM=dumb, but with FORCE_COLOR it would colour a pipe too.
  console.log(colour && process.stdout.isTTY ? styleText(colour, printable(text)) : printable(text));
}
export const say = (text: string) => console.error(printable(text));

export function printJson(value: unknown) {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  console.log(JSON.stringify(value, null, 2).replace(CONTROL_CHARACTERS, escaped));
}

export const indent = (text: string, by = '  ') => text.replace(/^/gm, by);

export function columns(rows: string[][]) {
  const width = (index: number) => rows.reduce((widest, row) => Math.max(widest, row[index]?.length ?? 0), 0);
  // The last column needs no padding, and may have one very long cell.
  const widths = rows[0]?.slice(0, -1).map((_, index) => width(index)) ?? [];
  const padded = (row: string[]) => row.map((cell, index) => cell.padEnd(widths[index] ?? 0));
  return rows.map((row) => padded(row).join('  ').trimEnd()).join('\n');
}

type Colour = Parameters<typeof print>[1];

export function printTable<Row>(
  headings: string[],
  rows: Row[],
  cellsOf: (row: Row) => string[],
  colourOf: (row: Row) => Colour,
) {
  const [head = '', ...lines] = columns([
    headings,
    ...rows.map((row) => cellsOf(row).map((cell) => cell.replaceAll('\n', ' '))),
  ]).split('\n');
  print(head);
  for (const [index, row] of rows.entries()) print(lines[index] ?? '', colourOf(row));
}

/** For an estimate, whose seconds mean nothing beyond the first two minutes. */
export const roughDuration = (seconds: number) =>
  seconds < 120 ? duration(seconds) : duration(Math.round(seconds / 60) * 60).replace(/00s$/, '');

export function duration(seconds: number) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 60) return `${whole}s`;
  const two = (number: number) => String(number).padStart(2, '0');
  const minutes = Math.floor(whole / 60);
  if (minutes < 60) return `${minutes}m${two(whole % 60)}s`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours}h${two(minutes % 60)}m` : `${Math.floor(hours / 24)}d${two(hours % 24)}h`;
}

export const secondsBetween = (from: string, to: string | number = Date.now()) =>
  (new Date(to).getTime() - Date.parse(from)) / 1000;

/** Drops the milliseconds from an ISO timestamp. */
export const timestamp = (time: string) => time.replace(/\.\d+Z$/, 'Z');

export const forShell = (word: string) => (/^[\w./:+=@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** Ctrl-C and Ctrl-D close the prompt, and count as an empty answer. */
export async function ask(question: string) {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const closed = once(prompt, 'close').then(() => undefined);
  const answer = await Promise.race([prompt.question(`${printable(question)} `).catch(() => undefined), closed]);
  prompt.close();
  if (answer === undefined) say('');
  return answer?.trim() ?? '';
}

export const confirm = async (question: string) => /^y(es)?$/i.test(await ask(`${question} [y/N]`));
