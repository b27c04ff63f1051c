import * as z from 'zod';
import { sameVersion, tagOf, versionIn } from './version.ts';

/** What a node sees of one component. A text is empty where there is nothing to see. */
export const Sighting = z.object({
  /** The digest of the live manifest. */
  manifest: z.string(),
  hash: z.string(),
  /** What the running program answers to `--version`. It is asked only by a watch of some seconds. */
  version: z.string(),
  healthy: z.boolean(),
  crashing: z.boolean(),
  log: z.string(),
});
export type Sighting = z.infer<typeof Sighting>;

export interface Expectation {
  image: string;
  digest: string;
  /** Where this is given, any other manifest will do too: somebody may edit one that has gone back. */
  staleDigests?: string[];
  /** The hash of the pod that ran another image. */
  staleHash?: string;
}

export type Verdict = { state: 'proven' } | { state: 'pending' | 'crashing'; reason: string };

/** The first witness: the node's own word. */
export function judgeSighting(expected: Expectation, seen: Sighting | undefined): Verdict {
  if (!seen) return { state: 'pending', reason: 'the node said nothing of it' };
  const log = seen.log && `. Its last log lines:\n${seen.log}`;
  const pending = (what: string): Verdict => ({
    state: 'pending',
    reason: `expected a healthy pod running ${expected.image}, and saw ${what}`,
  });
  const isStale = seen.manifest !== expected.digest && (expected.staleDigests?.includes(seen.manifest) ?? true);
  if (isStale) return pending(seen.manifest ? 'another manifest in place' : 'no manifest');
  if (seen.crashing) return { state: 'crashing', reason: `${expected.image} keeps exiting${log}` };
  if (!seen.hash) return pending(`no process${log}`);
  if (seen.hash === expected.staleHash) return pending(`the old pod, with hash ${seen.hash}`);
  if (!seen.healthy) return pending(`pod ${seen.hash} failing its health check${log}`);
  const tag = tagOf(expected.image);
  if (versionIn(tag) && !sameVersion(tag, seen.version)) return pending(`a program that says "${seen.version}"`);
  return { state: 'proven' };
}

export interface Mirror {
  hash: string;
  image: string;
  ready: boolean;
}

/** The second witness: why the mirror pod does not yet agree with the node. Only its hash tells one pod from another. */
export function mirrorDisagrees(expected: { hash: string; image: string }, mirror: Mirror | undefined) {
  const saw = (what: string) => `expected a Ready mirror pod with hash ${expected.hash}, and saw ${what}`;
  if (!mirror) return saw('none: the component runs, but is not mirrored');
  if (mirror.hash !== expected.hash) return saw(`hash ${mirror.hash}`);
  if (mirror.image !== expected.image) return saw(`one running ${mirror.image}`);
  return mirror.ready ? undefined : saw('it not Ready');
}
