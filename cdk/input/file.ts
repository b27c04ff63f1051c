import { LineCounter } from 'yaml';
import type * as z from 'zod';
import { describeProblem, listProblems } from '../../core/api/validation-errors.ts';
import { Refused } from '../../core/run/errors.ts';
import { toData } from './data.ts';
import { parseYaml, Unreadable } from './document.ts';
import { decodeText, readBytes } from './text.ts';

const MAX_PROBLEMS = 20;
const MAX_PROBLEM_LENGTH = 600;

const A_MAP = 'a map of keys and values';
const A_LIST = 'a list, such as [one, other]';
const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number in digits, with no unit',
  int: 'a whole number',
  boolean: 'true or false',
  object: A_MAP,
  record: A_MAP,
  array: A_LIST,
  tuple: A_LIST,
};

/** Replaces zod's default messages, which are written for programmers. A schema's own message still wins. */
const inPlainWords: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  if (issue.code === 'too_small' && issue.origin === 'number') return `must be at least ${issue.minimum}`;
  if (issue.code === 'too_big' && issue.origin === 'number') return `must be at most ${issue.maximum}`;
  if (issue.code !== 'invalid_type') return undefined;
  return `${issue.input === undefined ? 'missing; give' : 'must be'} ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
};

/** Like `readInputFile`, for text that has already been read. `path` is only used in messages. */
export function parseInput<Schema extends z.ZodType>(path: string, text: string, schema: Schema): z.output<Schema> {
  const lines = new LineCounter();
  const located = ({ offset, message }: { offset: number; message: string }) => {
    const { line } = lines.linePos(offset);
    return `${path}:${line}: ${message.length > MAX_PROBLEM_LENGTH ? `${message.slice(0, MAX_PROBLEM_LENGTH)}...` : message}`;
  };
  try {
    const { data, offsetAt } = toData(parseYaml(text, lines), schema);
    const parsed = schema.safeParse(data, { error: inPlainWords });
    if (parsed.success) return parsed.data;
    const problems = listProblems(parsed.error, schema)
      .map((problem) => ({ offset: offsetAt(problem.path), message: describeProblem(problem) }))
      .sort((a, b) => a.offset - b.offset);
    const more = problems.length > MAX_PROBLEMS ? [`and ${problems.length - MAX_PROBLEMS} more`] : [];
    throw new Refused([...problems.slice(0, MAX_PROBLEMS).map(located), ...more].join('\n'));
  } catch (error) {
    throw error instanceof Unreadable ? new Refused(located(error)) : error;
  }
}

/** Reads a YAML or JSON file that a person wrote. Any mistake is reported with its line. */
export const readInputFile = <Schema extends z.ZodType>(path: string, schema: Schema, remedy: string) =>
  parseInput(path, decodeText(readBytes(path, remedy)), schema);
