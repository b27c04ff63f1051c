/** Pattern matching and input transformation of EventBridge rules. An unsupported feature fails to parse. */
import * as z from 'zod';

const Value = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const Condition = z.union([
  Value,
  z.strictObject({ prefix: z.string() }),
  z.strictObject({ exists: z.boolean() }),
  z.strictObject({ 'anything-but': z.union([Value, z.array(Value)]) }),
]);
type Condition = z.infer<typeof Condition>;

interface Pattern {
  [field: string]: Condition[] | Pattern;
}
const Pattern: z.ZodType<Pattern> = z.lazy(() => z.record(z.string(), z.union([z.array(Condition), Pattern])));

const Path = z.string().regex(/^\$(\.[\w-]+)*$/);
const Target = z.object({
  Arn: z.string(),
  Input: z.string().optional(),
  InputPath: Path.optional(),
  InputTransformer: z.object({ InputPathsMap: z.record(z.string(), Path), InputTemplate: z.string() }).optional(),
});

export const Rule = z.object({
  EventBusName: z.string().default('default'),
  EventPattern: Pattern.optional(),
  ScheduleExpression: z
    .string()
    .regex(/^rate\(\d+ minutes?\)$/)
    .optional(),
  Targets: z.array(Target).default([]),
});
export type Rule = z.infer<typeof Rule>;

function holds(condition: Condition, value: unknown) {
  if (typeof condition !== 'object' || condition === null) return condition === value;
  if ('exists' in condition) return condition.exists === (value !== undefined);
  if ('prefix' in condition) return typeof value === 'string' && value.startsWith(condition.prefix);
  return value !== undefined && ![condition['anything-but']].flat().some((each) => each === value);
}

export const matches = (pattern: Pattern, event: Record<string, unknown>): boolean =>
  Object.entries(pattern).every(([field, wanted]) =>
    Array.isArray(wanted)
      ? wanted.some((condition) => [event[field]].flat().some((value) => holds(condition, value)))
      : matches(wanted, Object(event[field])),
  );

const valueAt = (path: string, event: object) =>
  path
    .split('.')
    .slice(1)
    .reduce<unknown>((value, field) => Object(value)[field], event);

/** The text that a target receives. As on AWS, an input transformer inserts strings without escaping them, and quotes one that is a whole value of an object. */
export function inputFor({ Input, InputPath = '$', InputTransformer }: z.infer<typeof Target>, event: object) {
  if (!InputTransformer) return Input ?? JSON.stringify(valueAt(InputPath, event));
  const paths = new Map(Object.entries(InputTransformer.InputPathsMap));
  const template = InputTransformer.InputTemplate.replace(/(?<=":)<([\w-]+)>(?=[,}])/g, (placeholder, name: string) =>
    typeof valueAt(paths.get(name) ?? '$', event) === 'string' ? `"${placeholder}"` : placeholder,
  );
  return template.replace(/<([\w-]+)>/g, (placeholder, name: string) => {
    const path = paths.get(name);
    const value = path ? (valueAt(path, event) ?? '') : placeholder;
    return typeof value === 'string' ? value : JSON.stringify(value);
  });
}
