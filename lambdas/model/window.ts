import * as z from 'zod';
import { secondsSince } from './duration.ts';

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
  /** It may have been protected from scale-in. */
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
  replacement: Replacement.optional(),
  failure: z.string().optional(),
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
  redSince: z.iso.datetime().optional(),
  /** What the group launches from has yielded a working node. */
  proven: z.boolean().optional(),
  revision: z.int(),
});
export type Window = z.infer<typeof Window>;

export const enter = (turn: Turn, state: Turn['state']): Turn => ({ ...turn, state, since: new Date().toISOString() });

/** How the next node may begin, if one may. One that is only waiting for its instance to go takes no room. */
export function roomIn(
  { turns, canaryAt }: Window,
  limits: { surge: number; unavailable: number },
  soakSeconds: number,
) {
  const open = turns.filter(({ state }) => state !== 'leaving');
  if (canaryAt ? secondsSince(canaryAt) < soakSeconds : open.length > 0) return undefined;
  const surging = open.filter(({ surge }) => surge).length;
  if (surging < limits.surge) return 'surge';
  return open.length - surging < limits.unavailable ? 'unavailable' : undefined;
}
