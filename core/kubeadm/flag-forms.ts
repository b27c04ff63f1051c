import * as z from 'zod';

/** One thing that a value may be: text, a number, a map with certain keys, null. */
export type Form = z.core.$ZodType;

/** The forms that a schema accepts, without its wrappers and with its unions spread. */
export function formsOf(schema: Form): Form[] {
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(formsOf);
  if (schema instanceof z.ZodNullable) return [...formsOf(schema.unwrap()), z.null()];
  if (schema instanceof z.ZodPipe) return formsOf(schema.in);
  const { def } = schema._zod;
  return 'innerType' in def ? formsOf(def.innerType as Form) : [schema];
}

function schemaUnder(form: Form, key: PropertyKey): Form | null | undefined {
  if (form instanceof z.ZodObject) return Object.hasOwn(form.shape, key) ? form.shape[String(key)] : undefined;
  if (form instanceof z.ZodRecord) return form.valueType;
  if (typeof key !== 'number') return undefined;
  if (form instanceof z.ZodTuple) return form.def.items[key] ?? form.def.rest;
  return form instanceof z.ZodArray ? form.element : undefined;
}

/** The forms that may stand under a key or at an index. None if there is no such place. */
export const formsUnder = (forms: Form[], key: PropertyKey) =>
  forms.flatMap((form) => schemaUnder(form, key) ?? []).flatMap(formsOf);
