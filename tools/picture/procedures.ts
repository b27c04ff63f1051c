import type { Part, Sequence } from '../../core/procedures/sequence.ts';
import { STEPS } from '../../core/procedures/steps.ts';
import { markdownBlock } from './mermaid.ts';

const isTitled = (part: Part<never>): part is Sequence<never> & { title: string } =>
  typeof part !== 'string' && part.title !== undefined;

/** The procedures, each followed by the titled sequences within it. */
export const titledIn = (parts: Part<never>[]): (Sequence<never> & { title: string })[] =>
  parts.flatMap((part) =>
    typeof part === 'string' ? [] : [...(isTitled(part) ? [part] : []), ...titledIn(part.parts)],
  );

/** A Mermaid flowchart of a sequence. A titled sequence within it is one box, and a box that a run may skip is dashed. */
export function pictureOf({ parts }: Sequence<never>) {
  const lines: string[] = [];
  let boxes = 0;

  /** Returns the boxes that the next part follows. */
  function draw(part: Part<never>, before: string[], isOptional: boolean): string[] {
    if (typeof part === 'string' || isTitled(part)) {
      const id = `s${++boxes}`;
      const box = typeof part === 'string' ? `["${STEPS[part].title}"]` : `[["${part.title}"]]`;
      lines.push(`${id}${box}${isOptional ? ':::optional' : ''}`, ...before.map((from) => `${from} --> ${id}`));
      return [id];
    }
    if (part.form === 'either') return part.parts.flatMap((inner) => draw(inner, before, isOptional));
    return part.parts.reduce((last, inner) => draw(inner, last, isOptional || part.form !== 'once'), before);
  }

  parts.reduce<string[]>((last, part) => draw(part, last, false), []);
  return markdownBlock([...lines, 'classDef optional stroke-dasharray: 4']);
}
