import * as z from 'zod';
import { secondsSince } from '../duration.ts';

const Replacement = z.object({
  /** EC2 launches one instance for a token, however often it is asked. It is stored before it is used. */
  token: z.string(),
  /** How many have been lost, or could not be launched. */
  tries: z.int(),
  /** Set where the group has a vacancy and launches by itself: since when. Empty for one that was there before the run. */
  vacantSince: z.string().optional(),
  instanceId: z.string().optional(),
  /** It has been given to the group, whose desired capacity counts it from then on. */
  attached: z.boolean().optional(),
  /** replank is about to terminate it, so if it is gone from here on, that is replank's doing. */
  givenUp: z.boolean().optional(),
  /** True once it has been protected from scale-in, and false once replank has removed that protection. */
  shielded: z.boolean().optional(),
  node: z.object({ name: z.string(), uid: z.string() }).optional(),
  address: z.string().optional(),
});
export type Replacement = z.infer<typeof Replacement>;

/** One node's upgrade. A state is stored before anything is done in it. */
const Turn = z.object({
  name: z.string(),
  uid: z.string(),
  instanceId: z.string(),
  kubelet: z.string(),
  state: z.enum([
    'launching',
    'ready',
    'draining',
    'upgrading',
    'retiring',
    'terminating',
    'leaving',
    'discarding',
    'restoring',
    'returning',
  ]),
  since: z.iso.datetime(),
  /** Its replacement comes before its drain. Otherwise the node counts as unavailable. */
  surge: z.boolean(),
  /** A rollback is giving the node, or its replacement, the kubelet from before the upgrade. */
  reverts: z.boolean().optional(),
  replacement: Replacement.optional(),
  /** kubeadm has not reset the node, so its kubelet may run for as long as the instance does. */
  notReset: z.boolean().optional(),
  failure: z.string().optional(),
  /** On the way back: its `failure` keeps it from being put back, and it is left alone for the rest of this leg. */
  stuck: z.boolean().optional(),
});
export type Turn = z.infer<typeof Turn>;

/** The nodes of a pool that are in hand. Those that have yet to come are found in the cluster each time. */
export const Window = z.object({
  pool: z.string(),
  turns: z.array(Turn),
  /** Each leg and each attempt begins with a canary, and with fresh deadlines. */
  leg: z.int(),
  attempt: z.int().optional(),
  finished: z.int(),
  /** The latest instances that the group launched and that have filled a vacancy, so that none fills two. */
  spent: z.array(z.string()).optional(),
  canaryAt: z.iso.datetime().optional(),
  /** During the canary's soak: since when the health gates have been green without a break. */
  greenSince: z.iso.datetime().optional(),
  /** The canary's soak is over. Gates that are red later hold up the next drain, and do not begin another soak. */
  soaked: z.boolean().optional(),
  redSince: z.iso.datetime().optional(),
  /** Why each of the latest replacements that were to be discarded in this leg stays in service. */
  spared: z.array(z.string()).optional(),
  /** What the group launches from has yielded a working node. */
  proven: z.boolean().optional(),
  /** The launch template and version that gave the first such node. A rollback cannot replace nodes from it. */
  provenTemplate: z.string().optional(),
  revision: z.int(),
});
export type Window = z.infer<typeof Window>;

export const enter = (turn: Turn, state: Turn['state']): Turn => ({ ...turn, state, since: new Date().toISOString() });

export const isSoaking = ({ canaryAt, soaked }: Window, soakSeconds: number) =>
  canaryAt !== undefined && soakSeconds > 0 && !soaked;

/** What a look at the health gates changes in a window. Only green time without a break counts towards the soak. */
export function afterGates(window: Window, areGreen: boolean, soakSeconds: number): Partial<Window> {
  const now = new Date().toISOString();
  if (!areGreen) return { redSince: window.redSince ?? now, greenSince: undefined };
  if (!isSoaking(window, soakSeconds)) return { redSince: undefined };
  const greenSince = window.greenSince ?? now;
  return { redSince: undefined, greenSince, soaked: secondsSince(greenSince) >= soakSeconds || undefined };
}

/** How the next node may begin, if one may. One that is only waiting for its instance to go takes no room. */
export function roomIn(window: Window, limits: { surge: number; unavailable: number }, soakSeconds: number) {
  const open = window.turns.filter(({ state }) => state !== 'leaving');
  if (window.canaryAt ? isSoaking(window, soakSeconds) : open.length > 0) return undefined;
  const surging = open.filter(({ surge }) => surge).length;
  if (surging < limits.surge) return 'surge';
  return open.length - surging < limits.unavailable ? 'unavailable' : undefined;
}
