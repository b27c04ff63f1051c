import * as z from 'zod';
import { sameVersion, tagOf, versionIn } from './version.ts';

/** A component's status, as its node reports it. A string is empty if there is nothing to report. */
export const ComponentStatus = z.object({
  /** The digest of the live manifest. */
  manifest: z.string(),
  hash: z.string(),
  /** The running program's answer to `--version`. Only a check that watches for some seconds asks for it. */
  version: z.string(),
  healthy: z.boolean(),
  crashing: z.boolean(),
  log: z.string(),
});
export type ComponentStatus = z.infer<typeof ComponentStatus>;

export interface Expectation {
  image: string;
  digest: string;
  /** If set, any manifest but these is accepted, since somebody may edit a manifest after its rollback. */
  staleDigests?: string[];
  /** The hash of the old pod, if that pod ran another image. */
  staleHash?: string;
}

export type Verdict = { state: 'verified' } | { state: 'pending' | 'crashing'; reason: string };

/** The first of two checks of a swapped component: whether its node reports the expected pod as healthy. */
export function judgeComponentStatus(expected: Expectation, seen: ComponentStatus | undefined): Verdict {
  if (!seen) return { state: 'pending', reason: 'the node reported no status for the component' };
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
  return { state: 'verified' };
}

export interface Mirror {
  hash: string;
  image: string;
  ready: boolean;
}

/** The second check: why the mirror pod does not yet match the node's report. Only the hash identifies a pod. */
export function whyMirrorPodDiffers(expected: { hash: string; image: string }, mirror: Mirror | undefined) {
  const saw = (what: string) => `expected a Ready mirror pod with hash ${expected.hash}, and saw ${what}`;
  if (!mirror) return saw('none: the component runs, but is not mirrored');
  if (mirror.hash !== expected.hash) return saw(`hash ${mirror.hash}`);
  if (mirror.image !== expected.image) return saw(`a pod running ${mirror.image}`);
  return mirror.ready ? undefined : saw('a pod that is not Ready');
}
