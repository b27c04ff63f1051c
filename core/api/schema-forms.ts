import * as z from 'zod';

/** One alternative that a schema accepts, such as a string, a number, a map with certain keys, or null. */
export type Form = z.core.$ZodType;

/** The forms that a schema accepts, with wrappers removed and unions flattened. */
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

/** The forms that are allowed under a key or at an index. Empty if the schema has no such key. */
export const formsUnder = (forms: Form[], key: PropertyKey) =>
  forms.flatMap((form) => schemaUnder(form, key) ?? []).flatMap(formsOf);
