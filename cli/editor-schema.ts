import { mapValues } from 'es-toolkit';
import * as z from 'zod';
import { IGNORED_KEY } from '../cdk/input/data.ts';
import { BOOLEANS, NUMBER } from '../cdk/input/scalars.ts';

type Schema = z.core.JSONSchema.JSONSchema;

const inAnyCase = (word: string) => word.replace(/./g, (letter) => `[${letter}${letter.toUpperCase()}]`);
const A_BOOLEAN = `^(${[...BOOLEANS.keys()].map(inAnyCase).join('|')})$`;

/** Some validators' regular expressions do not support Unicode property escapes. */
const portable = (pattern: string) => pattern.replaceAll('\\p{Cc}', '\\x00-\\x1f\\x7f-\\x9f');

const orNull = ({ description, ...schema }: Schema): Schema => ({
  description,
  anyOf: [...(schema.anyOf ?? [schema]), { type: 'null' }],
  ...(schema.anyOf && schema.default !== undefined && { default: schema.default }),
});

/** An editor types a scalar by how it looks, and replank by the schema. So allow every spelling that replank reads. */
function lenient(schema: Schema): Schema {
  const { description, default: byDefault, ...rest } = schema;
  const either = (...anyOf: Schema[]) => ({ description, default: byDefault, anyOf });
  if (schema.type === 'string' && !schema.enum)
    return either(
      { ...rest, pattern: rest.pattern && portable(rest.pattern) },
      { type: 'number' },
      { type: 'boolean' },
    );
  if (schema.type === 'integer' || schema.type === 'number')
    return either(rest, { type: 'string', pattern: NUMBER.source });
  if (schema.type === 'boolean') return either(rest, { type: 'string', pattern: A_BOOLEAN });

  const result = { ...schema };
  for (const keyword of ['anyOf', 'items', 'additionalItems', 'additionalProperties'] as const) {
    const inner = schema[keyword];
    if (typeof inner !== 'object') continue;
    Object.assign(result, { [keyword]: Array.isArray(inner) ? (inner as Schema[]).map(lenient) : lenient(inner) });
  }
  if (schema.properties)
    result.properties = mapValues(schema.properties, (value, key) => {
      const property = lenient(value as Schema);
      return schema.required?.includes(key) ? property : orNull(property);
    });
  return result;
}

/** The JSON Schema of a file that `readInputFile` reads. Draft 7 is the version that editors support best. */
export const editorSchema = (title: string, schema: z.ZodType): Schema => ({
  title,
  ...lenient(z.toJSONSchema(schema, { io: 'input', target: 'draft-7' })),
  patternProperties: { [IGNORED_KEY.source]: { description: 'Ignored by replank. Anchors can stand here' } },
});
