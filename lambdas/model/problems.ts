import type { z } from 'zod';

/** What is wrong with some input, in words, each with the path to it. */
export const listProblems = (error: z.ZodError) =>
  error.issues.flatMap((issue) => {
    if (issue.code === 'unrecognized_keys') {
      return issue.keys.map((key) => ({
        path: [...issue.path, key],
        message: 'no such key; check its spelling, or remove it',
      }));
    }
    return { path: issue.path, message: (issue.code === 'invalid_key' && issue.issues[0]?.message) || issue.message };
  });

export const describeProblem = ({ path, message }: { path: PropertyKey[]; message: string }) =>
  path.length > 0 ? `${path.join('.')}: ${message}` : message;

export const problemsIn = (error: z.ZodError) => listProblems(error).map(describeProblem).join('; ');
