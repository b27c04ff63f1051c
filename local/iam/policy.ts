/** The part of IAM's identity policy evaluation that the stack uses. An unsupported feature is an error. */
import { memoize } from 'es-toolkit';
import * as z from 'zod';

/** A permission that a call needs: one action on one resource. A call may need several. */
export interface Need {
  action: string;
  resource: string;
  context?: Record<string, string | string[] | undefined>;
}

const oneOrMore = <T extends z.ZodType>(schema: T) =>
  z.union([z.array(schema), schema.transform((one) => [one])]) as z.ZodType<z.infer<T>[]>;
const Strings = oneOrMore(z.string());

export const Statement = z.strictObject({
  Sid: z.string().optional(),
  Effect: z.enum(['Allow', 'Deny']),
  Action: Strings,
  Resource: Strings.optional(),
  NotResource: Strings.optional(),
  Condition: z.record(z.string(), z.record(z.string(), Strings)).default({}),
});
export type Statement = z.infer<typeof Statement>;

/** The condition keys that needs.ts sets wherever AWS does. If a request lacks such a key, it lacks it on AWS too. */
const KEYS =
  /^((aws|ssm):ResourceTag\/.+|aws:RequestTag\/.+|ec2:(LaunchTemplate|CreateAction)|iam:PassedToService|dynamodb:LeadingKeys|events:source|lambda:(FunctionUrlAuthType|InvokedViaFunctionUrl|SourceFunctionArn))$/i;

const expressionOf = memoize((pattern: string) => {
  if (pattern.includes('${'))
    throw new Error(`The local IAM knows policy variables only in conditions, and not in ${pattern}.`);
  const source = pattern.replace(/[^\w*?]/g, '\\$&').replaceAll('?', '.');
  return new RegExp(`^${source.replaceAll('*', '.*')}$`, 's');
});

/** In the pattern, `*` matches any characters and `?` matches one character. */
export const isLike = (value: string, pattern: string) => expressionOf(pattern).test(value);

type Operator = (values: string[], wanted: string[]) => boolean;

const isAnyOf = (patterns: string[]) => (value: string) => patterns.some((pattern) => isLike(value, pattern));
const equals: Operator = ([value], wanted) => value !== undefined && wanted.includes(value);
const like: Operator = ([value], wanted) => value !== undefined && isAnyOf(wanted)(value);

const OPERATORS = new Map<string, Operator>([
  ['StringEquals', equals],
  ['Bool', equals],
  ['ArnLike', like],

  ['Null', (values, wanted) => wanted.includes(String(values.length === 0))],
  ['ForAllValues:StringLike', (values, wanted) => values.every(isAnyOf(wanted))],
]);

function holds(conditions: Statement['Condition'], { context = {} }: Need) {
  // Condition keys are case-insensitive, including a tag name at the end of a key.
  const valuesOf = (key: string) =>
    Object.entries(context).flatMap(([name, value = []]) => (name.toLowerCase() === key.toLowerCase() ? value : []));
  const verdicts = Object.entries(conditions).flatMap(([name, clauses]) =>
    Object.entries(clauses).map(([key, wanted]) => {
      const operator = OPERATORS.get(name);
      if (!operator || !KEYS.test(key)) throw new Error(`The local IAM cannot evaluate ${name} of ${key}.`);
      const withVariables = (text: string) => text.replace(/\$\{(.+?)\}/g, (_, variable) => String(valuesOf(variable)));
      return operator(valuesOf(key), wanted.map(withVariables));
    }),
  );
  return verdicts.every(Boolean);
}

function applies({ Action, Resource = ['*'], NotResource = [], Condition }: Statement, need: Need) {
  return (
    Action.some((pattern) => isLike(need.action.toLowerCase(), pattern.toLowerCase())) &&
    isAnyOf(Resource)(need.resource) &&
    !isAnyOf(NotResource)(need.resource) &&
    holds(Condition, need)
  );
}

export function allows(statements: Statement[], need: Need) {
  const applying = statements.filter((statement) => applies(statement, need));
  return applying.length > 0 && applying.every(({ Effect }) => Effect === 'Allow');
}
