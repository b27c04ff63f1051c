import { closest, distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { messageOf, Refused } from '../run/errors.ts';
import { formsOf, formsUnder } from './schema-forms.ts';

/** The keys allowed at a path. A member of a union that allows a refused key cannot be the intended member. */
function keysAt(schema: z.ZodType, path: PropertyKey[], refused: string[]) {
  const keys = path
    .reduce(formsUnder, formsOf(schema))
    .map((form) => (form instanceof z.ZodObject ? Object.keys(form.shape) : []))
    .filter((known) => !refused.some((key) => known.includes(key)));
  return [...new Set(keys.flat())];
}

function remedyFor(key: string, known: string[]) {
  if (known.length === 0) return 'check its spelling, or remove it';
  const simplify = (text: string) => text.slice(0, 100).toLowerCase().replace(/[-_ ]/g, '');
  const [typed, candidates] = [simplify(key), known.map(simplify)];
  const nearest = closest(typed, candidates);
  const isTypo = distance(typed, nearest) <= Math.max(typed.length > 3 ? 2 : 1, typed.length / 3);
  const overlaps = (each: string) =>
    typed.length > 3 && each.length > 3 && (each.includes(typed) || typed.includes(each));
  const meant = isTypo ? nearest : candidates.find(overlaps);
  return meant ? `did you mean "${known[candidates.indexOf(meant)]}"?` : `remove it, or use one of ${known.join(', ')}`;
}

/** If only one alternative of a union has the input's type, and is wrong within, its issues say more than the union's. */
function innermost(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  const alternatives = issue.code === 'invalid_union' ? issue.errors : [];
  const [meant, ...others] = alternatives.filter(([first]) => first?.code !== 'invalid_type' || first.path.length > 0);
  if (!meant?.every(({ path }) => path.length > 0) || others.length > 0) return [issue];
  return meant.flatMap((inner) => innermost({ ...inner, path: [...issue.path, ...inner.path] }));
}

/** Each validation error in words, with its path. Given the schema, the message corrects a misspelt key. */
export const listProblems = (error: z.ZodError, schema?: z.ZodType) =>
  error.issues.flatMap(innermost).flatMap((issue) => {
    if (issue.code === 'unrecognized_keys') {
      const known = schema ? keysAt(schema, issue.path, issue.keys) : [];
      return issue.keys.map((key) => ({
        path: [...issue.path, key],
        message: `no such key; ${remedyFor(key, known)}`,
      }));
    }
    return { path: issue.path, message: (issue.code === 'invalid_key' && issue.issues[0]?.message) || issue.message };
  });

export const describeProblem = ({ path, message }: { path: PropertyKey[]; message: string }) =>
  path.length > 0 ? `${path.join('.')}: ${message}` : message;

export const problemsIn = (error: z.ZodError, schema?: z.ZodType) =>
  listProblems(error, schema).map(describeProblem).join('; ');

/** Parses and validates a JSON message. An unknown version is reported alone, since it explains any other error. */
export function readJson<T>(schema: z.ZodType<T>, text: string, what: string) {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw new Refused(`The ${what} is not JSON: ${messageOf(error)}`);
  }
  const { data, error } = schema.safeParse(json);
  if (!error) return data;
  const version = error.issues.find(({ path }) => path.length <= 2 && path.at(-1) === 'version');
  if (version) throw new Refused(`The ${what} is of an unknown version: ${version.message}.`);
  throw new Refused(`The ${what} is malformed. Correct it and send it again: ${problemsIn(error, schema)}`);
}
