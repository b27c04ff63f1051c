import { diffArrays } from 'diff';
import { stringify } from 'yaml';
import { masked } from '../policy/masking.ts';

const CONTEXT = 2;

/** A multi-line string stays on one line, so that masking it does not shift the other lines. */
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

/** A diff with some lines of context. The real values are compared, and the masked values are shown. */
export function maskedDiff(before: unknown, after: unknown) {
  const [old, next] = [linesOf(masked(before)), linesOf(masked(after))];
  const lines = diffArrays(linesOf(before), linesOf(after)).flatMap(({ added, removed, count }) => {
    const [oldLines, newLines] = [added ? [] : old.splice(0, count), removed ? [] : next.splice(0, count)];
    return removed ? oldLines.map((line) => `-${line}`) : newLines.map((line) => `${added ? '+' : ' '}${line}`);
  });
  const isShown = (index: number) =>
    lines.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some((line) => !line.startsWith(' '));
  return lines
    .flatMap((line, index) => (!isShown(index) ? [] : index === 0 || isShown(index - 1) ? [line] : ['@@', line]))
    .join('\n');
}
