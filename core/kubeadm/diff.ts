import { diffArrays } from 'diff';
import { stringify } from 'yaml';
import { masked } from '../policy/masking.ts';

const CONTEXT = 2;

/** A text with line breaks stays on one line, so that masking it changes no other line's number. */
const linesOf = (value: unknown) =>
  stringify(value, {
    sortMapEntries: true,
    lineWidth: 0,
    blockQuote: false,
    doubleQuotedAsJSON: true,
    aliasDuplicateObjects: false,
    singleQuote: false,
    indentSeq: false,
  })
    .trimEnd()
    .split('\n');

/** The lines that differ, and some around them. It compares what is there and shows what is masked. */
export function maskedDiff(before: unknown, after: unknown) {
  const [old, next] = [linesOf(masked(before)), linesOf(masked(after))];
  const lines = diffArrays(linesOf(before), linesOf(after)).flatMap(({ added, removed, count }) => {
    const [gone, come] = [added ? [] : old.splice(0, count), removed ? [] : next.splice(0, count)];
    return removed ? gone.map((line) => `-${line}`) : come.map((line) => `${added ? '+' : ' '}${line}`);
  });
  const isShown = (index: number) =>
    lines.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some((line) => !line.startsWith(' '));
  return lines
    .flatMap((line, index) => (!isShown(index) ? [] : index === 0 || isShown(index - 1) ? [line] : ['@@', line]))
    .join('\n');
}
