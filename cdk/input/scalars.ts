import { isScalar, type Node, type Scalar } from 'yaml';
import * as z from 'zod';
import type { Form } from '../../core/api/schema-forms.ts';

export const NUMBER = /^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$/;
export const BOOLEANS = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
]);

export const allows = (forms: Form[], type: Form['_zod']['def']['type']) =>
  forms.some((form) => form._zod.def.type === type);

export const isNull = (node: Node | null) => node === null || (isScalar(node) && node.value === null);

/** Types a scalar by the schema, and not by how the scalar looks: as numbers, 1.40 and 030 would lose digits. */
export function scalarAs(forms: Form[], { source: text = '', type }: Scalar) {
  // Where the schema allows any scalar, only quotes can tell text from a number or a boolean.
  if (allows(forms, 'string') && allows(forms, 'boolean') && type === 'PLAIN')
    return NUMBER.test(text) ? Number(text) : (BOOLEANS.get(text.toLowerCase()) ?? text);
  const isNumber = allows(forms, 'number') && NUMBER.test(text.trim());
  // Where the schema allows a number or text, such as 2 or 25%, digits stay text only if that text is valid.
  if (isNumber && !forms.some((form) => z.safeParse(form, text).success)) return Number(text);
  if (allows(forms, 'string')) return text;
  return (allows(forms, 'boolean') ? BOOLEANS.get(text.trim().toLowerCase()) : undefined) ?? text;
}
