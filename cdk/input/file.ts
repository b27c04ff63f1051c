import type * as z from 'zod';
import { describeProblem, listProblems } from '../../core/api/validation-errors.ts';
import { Refused } from '../../core/run/errors.ts';
import { dataIn } from './data.ts';
import { documentIn, Unreadable } from './document.ts';
import { readBytes, textOf } from './text.ts';

const MOST_PROBLEMS = 20;
const LONGEST_PROBLEM = 600;

const A_MAP = 'a map of keys and values';
const A_LIST = 'a list, such as [one, other]';
const KINDS: Record<string, string> = {
  string: 'text',
  number: 'a number in digits, with no unit',
  int: 'a whole number',
  boolean: 'true or false',
  object: A_MAP,
  record: A_MAP,
  array: A_LIST,
  tuple: A_LIST,
};

/** For the mistakes that a schema has no words of its own for, since zod's are a programmer's. */
const inPlainWords: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  if (issue.code === 'too_small' && issue.origin === 'number') return `must be at least ${issue.minimum}`;
  if (issue.code === 'too_big' && issue.origin === 'number') return `must be at most ${issue.maximum}`;
  if (issue.code !== 'invalid_type') return undefined;
  return `${issue.input === undefined ? 'missing; give' : 'must be'} ${KINDS[issue.expected] ?? issue.expected}`;
};

/** As `readInputFile`, for a text that is in hand. */
export function parseInput<Schema extends z.ZodType>(path: string, text: string, schema: Schema): z.output<Schema> {
  const located = ({ offset, message }: { offset: number; message: string }) => {
    const line = text.slice(0, offset).split(/\r\n?|\n/).length;
    return `${path}:${line}: ${message.length > LONGEST_PROBLEM ? `${message.slice(0, LONGEST_PROBLEM)}...` : message}`;
  };
  try {
    const { data, offsetAt } = dataIn(documentIn(text), schema);
    const parsed = schema.safeParse(data, { error: inPlainWords });
    if (parsed.success) return parsed.data;
    const problems = listProblems(parsed.error, schema)
      .map((problem) => ({ offset: offsetAt(problem.path), message: describeProblem(problem) }))
      .sort((a, b) => a.offset - b.offset);
    const more = problems.length > MOST_PROBLEMS ? [`and ${problems.length - MOST_PROBLEMS} more`] : [];
    throw new Refused([...problems.slice(0, MOST_PROBLEMS).map(located), ...more].join('\n'));
  } catch (error) {
    throw error instanceof Unreadable ? new Refused(located(error)) : error;
  }
}

/** Reads a YAML or JSON file that a person wrote. Any mistake is reported with its line. */
export const readInputFile = <Schema extends z.ZodType>(path: string, schema: Schema, ifUnreadable: string) =>
  parseInput(path, textOf(readBytes(path, ifUnreadable)), schema);
