import { z } from 'zod';

export const Finding = z.object({
  code: z.string(),
  severity: z.enum(['blocker', 'warning']),
  subject: z.string(),
  message: z.string(),
  remedy: z.string(),
});
export type Finding = z.infer<typeof Finding>;

const finding =
  (severity: Finding['severity']) =>
  (code: string, subject: string, message: string, remedy: string): Finding => ({
    code,
    severity,
    subject,
    message,
    remedy,
  });
export const blocker = finding('blocker');
export const warning = finding('warning');

export const blockersIn = (findings: Finding[]) => findings.filter(({ severity }) => severity === 'blocker');

export const Change = z.object({
  /** A node's name, a pool's, or `cluster`. */
  subject: z.string(),
  component: z.string(),
  from: z.string(),
  to: z.string(),
  method: z.enum(['swap', 'update', 'in-place', 'replace']),
});
export type Change = z.infer<typeof Change>;

/** What people are shown. With a blocker among the findings, the changes may be incomplete. */
export const Plan = z.object({ changes: z.array(Change), findings: z.array(Finding) });
export type Plan = z.infer<typeof Plan>;
