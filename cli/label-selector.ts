import { selects } from '../core/policy/selectors.ts';
import { Refused } from '../core/run/errors.ts';

const WORD = String.raw`\w[\w./-]*`;
const COMPARISON = new RegExp(String.raw`^(${WORD})\s*(==?|!=)\s*(${WORD})$`);
const SET = new RegExp(String.raw`^(${WORD})\s+(in|notin)\s*\(\s*(${WORD}(?:\s*,\s*${WORD})*)\s*\)$`);
const EXISTENCE = new RegExp(`^(!?)(${WORD})$`);
const COMMA_OUTSIDE_BRACKETS = /,(?![^()]*\))/;

function expressionOf(term: string) {
  const [, key, sign = '', values] = COMPARISON.exec(term) ?? SET.exec(term) ?? [];
  if (key) return { key, operator: ['!=', 'notin'].includes(sign) ? 'NotIn' : 'In', values: values?.split(/\s*,\s*/) };
  const [, not, label] = EXISTENCE.exec(term) ?? [];
  if (label) return { key: label, operator: not ? 'DoesNotExist' : 'Exists' };
  throw new Refused(
    `"${term}" does not select by a label. Write terms such as env=prod, tier!=edge, env in (dev,test), canary or !canary, with commas between them.`,
  );
}

/** Parses a selector as kubectl does, but refuses an empty one: an unset variable must not select a whole fleet. */
export function labelSelector(text: string) {
  const matchExpressions = text.split(COMMA_OUTSIDE_BRACKETS).map((term) => expressionOf(term.trim()));
  return (labels: Record<string, string>) => selects({ matchExpressions }, labels);
}
