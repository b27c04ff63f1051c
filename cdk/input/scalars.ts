import { isScalar, type Node, type Scalar } from 'yaml';
import * as z from 'zod';
import type { Form } from '../../core/kubeadm/flag-forms.ts';
import { isBlank } from './document.ts';

export const NUMBER = /^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$/;
export const BOOLEANS = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
]);

export const allows = (forms: Form[], type: Form['_zod']['def']['type']) =>
  forms.some((form) => form._zod.def.type === type);

export const isNull = (node: Node | null) =>
  isBlank(node) ||
  (isScalar(node) &&
    node.type === 'PLAIN' &&
    !node.tag?.endsWith(':str') &&
    /^(~|null|Null|NULL)$/.test(node.source ?? ''));

/** The schema decides what a scalar is, and its looks do not: 1.40 and 030 would not survive being numbers. */
export function scalarAs(forms: Form[], { source: text = '' }: Scalar) {
  const isNumber = allows(forms, 'number') && NUMBER.test(text.trim());
  // Where both are allowed, it stays text only if it is the kind of text that is wanted: 2 is no percentage.
  if (isNumber && !forms.some((form) => z.safeParse(form, text).success)) return Number(text);
  if (allows(forms, 'string')) return text;
  return (allows(forms, 'boolean') ? BOOLEANS.get(text.trim().toLowerCase()) : undefined) ?? text;
}
