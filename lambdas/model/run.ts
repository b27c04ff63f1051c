import { z } from 'zod';
import { ClusterSettings } from './cluster.ts';
import { UpgradeRequest } from './request.ts';
import { Direction, Step } from './steps.ts';

/** `planned` ends a standalone plan that found no blocker. */
export const FinalState = z.enum(['planned', 'succeeded', 'blocked', 'parked', 'rolled-back', 'aborted', 'halted']);
export type FinalState = z.infer<typeof FinalState>;

export const Position = z.object({
  direction: Direction,
  index: z.int(),
  step: Step,
  since: z.iso.datetime(),
  waitingFor: z.string().optional(),
  /** The furthest that a long step has got, and when. Its deadline counts from there. */
  advanced: z.object({ to: z.number(), at: z.iso.datetime() }).optional(),
  /** Why the step failed, until the way back has been decided. */
  error: z.string().optional(),
});
export type Position = z.infer<typeof Position>;

export const Run = z.object({
  id: z.string(),
  request: UpgradeRequest,
  /** Copied at the start, so that a deployment in the middle of a run does not change it. */
  settings: ClusterSettings,
  state: z.enum(['queued', 'running', ...FinalState.options]),
  createdAt: z.iso.datetime(),
  endedAt: z.iso.datetime().optional(),
  /** The one execution that may act for this run. */
  execution: z.string().optional(),
  /** A node refuses a command whose number is lower than one that it has seen. */
  fence: z.int(),
  position: Position,
  /** What went wrong, the first error first. */
  errors: z.array(z.string()),
  /** How the run will end, once that is known. */
  outcome: z.object({ state: FinalState, message: z.string() }).optional(),
  /** Counts writes, so that none is based on a stale read. */
  revision: z.int(),
});
export type Run = z.infer<typeof Run>;

export function newRun(id: string, request: UpgradeRequest, settings: ClusterSettings): Run {
  const now = new Date().toISOString();
  const position: Position = { direction: 'forward', index: 0, step: { kind: 'plan', phase: 'prepare' }, since: now };
  return { id, request, settings, state: 'queued', createdAt: now, fence: 0, position, errors: [], revision: 0 };
}

export const hasEnded = (run: Run): run is Run & { state: FinalState } =>
  run.state !== 'queued' && run.state !== 'running';

/** A run that is parked or halted has left work half done, and keeps other runs out. */
export const holdsCluster = (run: Run) => !hasEnded(run) || run.state === 'parked' || run.state === 'halted';

/**
 * The clock keeps the number rising even if the table is lost. The step of two passes the step of one that a node's own
 * timer takes.
 */
export const fenceAfter = (fence: number) => Math.max(fence + 2, Math.floor(Date.now() / 1000));

export const secondsAt = ({ since }: Position) => (Date.now() - Date.parse(since)) / 1000;

export const backupFolderOf = ({ id, createdAt }: Run) =>
  `/var/lib/replank/backups/${createdAt.replace(/[-:]|\.\d+/g, '')}-${id}`;

export const lockedBy = ({ id, state, request }: Run) => ({
  message: `Run ${id} (to ${request.to}) holds the cluster "${request.cluster}", and is ${state}.`,
  remedy: `See it with \`replank status ${request.cluster}\`, and wait for it to end. If it has stopped, \`replank unlock ${request.cluster}\` frees the cluster.`,
});
