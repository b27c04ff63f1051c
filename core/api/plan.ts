import * as z from 'zod';
import { Finding } from './findings.ts';

export const Change = z.object({
  /** A node's name, a pool's, or `cluster`. */
  subject: z.string(),
  component: z.string(),
  from: z.string(),
  to: z.string(),
  method: z.enum(['swap', 'renew', 'update', 'in-place', 'replace']),
});
export type Change = z.infer<typeof Change>;

/** What people are shown. A plan that could not get far has its findings and no more. */
export const Plan = z.object({
  findings: z.array(Finding),
  changes: z.array(Change).default([]),
  /** Of everything, changing or not. `node` is absent for an add-on. */
  versions: z
    .array(z.object({ component: z.string(), node: z.string().optional(), current: z.string(), target: z.string() }))
    .default([]),
  /** Where each hop leaves the cluster. */
  hops: z.array(z.string()).default([]),
  /** `hop` counts from 1. */
  order: z.array(z.object({ title: z.string(), seconds: z.number(), hop: z.int().default(1) })).default([]),
  /** Unified, and with secrets masked. */
  diffs: z.array(z.object({ subject: z.string(), component: z.string(), diff: z.string() })).default([]),
  /** `basis` is the id of the run whose pace this goes by. */
  estimate: z.object({ seconds: z.number(), apiDowntimeSeconds: z.number(), basis: z.string().optional() }).optional(),
  /** Where automatic rollback ends. */
  rollback: z.array(z.string()).default([]),
  /** The images that the plan itself pulled. */
  pulled: z.array(z.object({ node: z.string(), image: z.string() })).default([]),
  unchecked: z.array(z.string()).default([]),
  /** Of a plan without blockers. The digest is of the request and of `facts`, which are all that it rests on. */
  review: z
    .object({ digest: z.string(), expiresAt: z.iso.datetime(), facts: z.record(z.string(), z.string()) })
    .optional(),
});
export type Plan = z.infer<typeof Plan>;

export const planOf = (findings: Finding[]) => Plan.parse({ findings });
