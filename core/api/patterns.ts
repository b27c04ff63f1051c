import * as z from 'zod';

export const matching = (pattern: RegExp, what: string) => {
  const error = ({ input }: { input: unknown }) => `${input === undefined ? 'missing; give' : 'must be'} ${what}`;
  return z.string({ error }).regex(pattern, { error });
};

export const Ami = matching(/^ami-[0-9a-f]{8,17}$/, 'an AMI id, such as ami-0123456789abcdef0');

export const TargetGroups = z
  .array(matching(/^arn:[^/]+:targetgroup\/.+$|^\$\{Token\[/, 'the ARN of a target group'))
  .default([]);
