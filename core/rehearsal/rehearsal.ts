/** What is to be rehearsed, and on which nodes. */
import * as z from 'zod';
import { Programs } from './programs.ts';

const RehearsedNode = z.object({
  name: z.string(),
  instanceId: z.string(),
  publicKey: z.string().optional(),
  criSocket: z.string(),
  target: Programs,
  present: Programs,
});
export type RehearsedNode = z.infer<typeof RehearsedNode>;

export const Rehearsal = z.object({
  /** The node that gets a copy of etcd's data. */
  withData: RehearsedNode,
  /** The nodes that only prove their files, on an empty etcd. */
  others: z.array(RehearsedNode),
  isReplaced: z.boolean().optional(),
  /** The index of the plan's step, which may have started the first sandboxes already. */
  planIndex: z.int().optional(),
  /** The values of secret flags, which an error may quote. */
  secrets: z.array(z.string()),
});
export type Rehearsal = z.infer<typeof Rehearsal>;

export const SWITCHED_OFF = 'The cluster has "rehearse: false" in clusters.yaml.';
