import * as z from 'zod';

export const Check = z.object({
  name: z.enum(['secret', 'dns', 'tcp', 'tls', 'credential', 'rbac', 'identity', 'tags', 'agents']),
  /** A check is skipped when one that it depends on has failed. */
  state: z.enum(['ok', 'failed', 'skipped']),
  detail: z.string(),
  remedy: z.string().optional(),
});
export type Check = z.infer<typeof Check>;

export const Diagnosis = z.object({ checks: z.array(Check) });
