import * as z from 'zod';
import { Approval } from '../api/approval.ts';
import { ClusterSettings, FailurePolicy } from '../api/cluster-settings.ts';
import { Intent, UpgradeRequest } from '../api/request.ts';
import { FinalState, Reason, State, StateChange } from '../api/state-changes.ts';
import { secondsSince } from '../duration.ts';
import { Hop } from '../policy/hops.ts';
import { Direction, Step } from '../procedures/steps.ts';
import { Lease } from './lease.ts';

export const Position = z.object({
  /** A run is a series of lists of steps. Each turn, back or forwards again, begins a new one. */
  leg: z.int(),
  direction: Direction,
  index: z.int(),
  step: Step,
  since: z.iso.datetime(),
  /** No node is in hand, and the step has not begun. */
  atRest: z.boolean().optional(),
  waitingFor: z.string().optional(),
  /** The furthest that a long step has got, and when. Its deadline counts from there. */
  advanced: z.object({ to: z.number(), at: z.iso.datetime() }).optional(),
  /** Of a soak: since when its health gates have been green without a break. */
  greenSince: z.iso.datetime().optional(),
  /** When the nodes were last asked for an API outage during this step, and since when they have reported one. */
  nodesAskedAt: z.iso.datetime().optional(),
  apiDownSince: z.iso.datetime().optional(),
  /** Why the step failed, until the way back has been decided. */
  error: z.string().optional(),
  /** How many executions have been lost at this step. */
  losses: z.int().optional(),
});
export type Position = z.infer<typeof Position>;

/** `leg` is set where that leg's own first change passed it, so that undoing that change takes it back. */
const Milestone = z.object({ at: z.iso.datetime(), reason: z.string(), leg: z.int().optional() });

export const Run = z.object({
  id: z.string(),
  request: UpgradeRequest,
  /** Whose word `intent` last was: an IAM principal that used the queue, or an execution that was started by hand. */
  requestedBy: z.string(),
  /** The request's own, or that of the plan that it names. */
  intent: Intent,
  /** The target version. Until the plan has settled it, it may be a minor alone, or empty. */
  to: z.string(),
  /** The hop that is under way, once it has been planned. `isDone` leads the next plan on to the one after it. */
  hop: Hop.extend({ isDone: z.boolean().optional() }).optional(),
  /** The versions that the first plan chose for the minors on the way. */
  via: z.array(z.string()).optional(),
  /** Where the hop before this one left the cluster. Nothing goes back beyond it. */
  reached: z.string().optional(),
  /** Of a reversible run: `on` while it is parked for its soak, and `over` once it has been told to commit. */
  soak: z.enum(['on', 'over']).optional(),
  /** The request's, or else its plan's, or else the cluster's. */
  onFailure: FailurePolicy,
  /** Copied at the start and by a resume, so that a deployment in the middle of a run does not change it. */
  settings: ClusterSettings,
  state: State,
  /** Why it is in that state, or is on its way to its outcome. */
  reason: Reason,
  /** The latest changes of state, from which the sweep announces them. */
  changes: z.array(StateChange),
  /** Of a run that is parked until the sweep wakes it: the digest that is to be approved, or when a window opens. */
  awaiting: z
    .union([
      z.object({ what: z.literal('approval'), digest: z.string() }),
      z.object({ what: z.literal('window'), opensAt: z.iso.datetime().optional() }),
    ])
    .optional(),
  approval: Approval.optional(),
  /** The end of the maintenance window in which the latest plan let the run go ahead. */
  windowClosesAt: z.iso.datetime().optional(),
  createdAt: z.iso.datetime(),
  endedAt: z.iso.datetime().optional(),
  lease: Lease.optional(),
  /** It lost its execution, and has yet to come to rest. */
  interrupted: z.boolean().optional(),
  /** The id of the last order that it acted on. */
  obeyed: z.string().optional(),
  /** Where a resumed run ends again if its plan is blocked. */
  resumedFrom: z.enum(['parked', 'halted']).optional(),
  /** Each resume, each restore and each further hop is an attempt with backups of its own. */
  attempt: z.int(),
  /** Past `etcd`, etcd stays whatever else goes back. Past `cluster`, only an API outage or an order rolls the run back. */
  noReturn: z.object({ etcd: Milestone.optional(), cluster: Milestone.optional() }),
  /** The backups on the control-plane nodes lead back to where the hop began. */
  hasOldManifests: z.boolean().optional(),
  /** The id of the snapshot that the latest restore was given. */
  restoresFrom: z.string().optional(),
  /** A node refuses a command whose number is lower than one that it has seen. */
  fence: z.int(),
  position: Position,
  /** What went wrong, the first error first. */
  errors: z.array(z.string()),
  /** How the run will end, once that is known. */
  outcome: z.object({ state: FinalState, message: z.string() }).optional(),
  /** The kubeconfig's server is a node that has been replaced, by the one at `to`. A cluster's next run takes this over. */
  movedServer: z.object({ from: z.string(), to: z.string() }).optional(),
  /** Counts writes, so that none is based on a stale read. */
  revision: z.int(),
});
export type Run = z.infer<typeof Run>;

export const PLAN: Step = { kind: 'plan', phase: 'prepare' };

const DIAGNOSE: Step = { kind: 'diagnose', phase: 'prepare' };

export function newRun(
  given: Pick<Run, 'id' | 'request' | 'requestedBy' | 'intent' | 'to' | 'onFailure' | 'settings' | 'movedServer'>,
): Run {
  const now = new Date().toISOString();
  const position: Position = {
    leg: 0,
    direction: 'forward',
    index: 0,
    step: given.request.diagnoseOnly ? DIAGNOSE : PLAN,
    since: now,
  };
  const untried = { attempt: 1, noReturn: {}, fence: 0, errors: [], revision: 0 };
  const status = { state: 'queued', reason: 'requested' } as const;
  const changes = [{ ...status, sequence: 1, at: now, message: '' }];
  return { ...given, ...status, changes, createdAt: now, position, ...untried };
}

/** The sweep would have to be down for as many changes before one went unannounced. */
const CHANGES_KEPT = 20;
const MESSAGE_KEPT = 500;

/** The changes of a run that has just been updated, with one more if it has changed its state or its course. */
export function changesAfter(before: Run, after: Run): StateChange[] {
  const { state, reason, changes, position, outcome, errors, lease } = after;
  const hasChanged =
    state !== before.state || position.leg !== before.position.leg || (hasEnded(after) && reason !== before.reason);
  if (!hasChanged) return changes;
  const message = ((hasEnded(after) ? outcome?.message : errors.at(-1)) ?? '').slice(0, MESSAGE_KEPT);
  const { sequence = 0, execution } = changes.at(-1) ?? {};
  const change = {
    sequence: sequence + 1,
    state,
    reason,
    at: new Date().toISOString(),
    message,
    execution: lease?.execution ?? execution,
  };
  return [...changes, change].slice(-CHANGES_KEPT);
}

/** Without a configuration's values, which may be secret. */
export const describeRequest = ({ intent: { configuration, ...rest }, request: { plan } }: Run) =>
  JSON.stringify({ ...rest, configuration: configuration && Object.keys(configuration), plan });

export const hasEnded = (run: Run): run is Run & { state: FinalState } =>
  run.state !== 'queued' && run.state !== 'running';

/** A run that is parked or halted has left work half done, and keeps other runs out. */
export const holdsCluster = (run: Run) => !hasEnded(run) || run.state === 'parked' || run.state === 'halted';

/**
 * The clock keeps the number rising even if the table is lost. The step of two passes the step of one that a node's own
 * timer takes.
 */
export const fenceAfter = (fence: number) => Math.max(fence + 2, Math.floor(Date.now() / 1000));

export const secondsAt = ({ since }: Position) => secondsSince(since);

/** What a step's deadline, the pauses between its looks and the alarm for a stalled run all go by. */
export const secondsWithoutProgress = ({ advanced, since }: Position) => secondsSince(advanced?.at ?? since);

/** The run's points of no return, with this one passed now unless it was passed before. */
export const pastNoReturn = ({ noReturn }: Run, point: keyof Run['noReturn'], reason: string, leg?: number) => ({
  ...noReturn,
  [point]: noReturn[point] ?? { at: new Date().toISOString(), reason, leg },
});

export const isIrreversible = ({ noReturn, hasOldManifests }: Run) =>
  noReturn.cluster !== undefined && !hasOldManifests;

/** The version that the stages are working towards now. */
export const hopVersionOf = ({ hop, to }: Run) => hop?.to ?? to;

export const attemptIdOf = ({ id, attempt }: Run) => (attempt > 1 ? `${id}-${attempt}` : id);

export const stampOf = ({ createdAt }: Run) => createdAt.replace(/[-:]|\.\d+/g, '');

export const backupFolderOf = (run: Run) => `/var/lib/replank/backups/${stampOf(run)}-${attemptIdOf(run)}`;

export const lockedBy = ({ id, state, request, to }: Run) => ({
  message: `Run ${id}${to && ` (to ${to})`} holds the cluster "${request.cluster}", and is ${state}.`,
  remedy: `See it with \`replank status ${request.cluster}\`, and wait for it to end. If it has stopped, resume it, roll it back or abort it.`,
});
