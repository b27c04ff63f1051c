import * as z from 'zod';

export const Check = z.object({
  name: z.enum([
    'secret',
    'dns',
    'tcp',
    'tls',
    'credential',
    'rbac',
    'identity',
    'tags',
    'agents',
    // The CLI runs the remaining checks itself, since they must not depend on the workflow.
    'workflow',
    'permissions',
    'bucket',
    'run-command',
  ]),
  /** A check is skipped when a check that it depends on has failed. */
  state: z.enum(['ok', 'failed', 'skipped']),
  detail: z.string(),
  remedy: z.string().optional(),
});
export type Check = z.infer<typeof Check>;

export const Diagnosis = z.object({ checks: z.array(Check) });
