import { mapValues } from 'es-toolkit';
import * as z from 'zod';

function onlyDefaultsOf(schema: z.core.$ZodType): z.ZodType {
  if (schema instanceof z.ZodObject) return z.looseObject(mapValues(schema.shape, onlyDefaultsOf));
  if (schema instanceof z.ZodRecord) return z.record(z.string(), onlyDefaultsOf(schema.valueType));
  if (schema instanceof z.ZodArray) return z.array(onlyDefaultsOf(schema.element));
  if (schema instanceof z.ZodOptional) return onlyDefaultsOf(schema.unwrap()).optional();
  if (schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    return onlyDefaultsOf(schema.unwrap()).prefault(() => schema.def.defaultValue);
  return z.unknown();
}

/**
 * The schema for stored input, which was validated when it arrived. A later release may tighten a rule or remove a
 * setting, and must still read the run, so nothing is validated again. A setting that is new since gets its default.
 */
export const asStored = <T>(input: z.ZodType<T>) => onlyDefaultsOf(input) as z.ZodType<T>;
