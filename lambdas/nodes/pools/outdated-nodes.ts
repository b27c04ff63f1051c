/** Finds the workers that still have to be upgraded. */

import { poolsOf } from '../../../core/api/pool.ts';
import { mapConcurrently } from '../../../core/concurrency.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { ERRORS, ignoring } from '../../../core/run/errors.ts';
import { NEEDS_CLEANUP } from '../../../core/run/records.ts';
import { hopVersionOf, type Run } from '../../../core/run/run.ts';
import { hasOutdatedTaint, type Node, setOutdatedTaint } from '../../clients/kubernetes/nodes.ts';
import type { NodesContext } from '../context.ts';

export interface WantedKubelet {
  is(version: string): boolean;
  name: string;
}

export interface Worker extends Node {
  instanceId: string;
  pool: string;
  isOutdated: boolean | undefined;
}

/** The kubelet version that a node must end with: the hop's version, or in a rollback any other version. */
export function kubeletWanted(run: Run, { reverts = false }: { reverts?: boolean }): WantedKubelet {
  const target = hopVersionOf(run);
  return {
    is: (version) => sameVersion(version, target) !== reverts,
    name: reverts ? `a version before ${target}` : target,
  };
}

/** Every worker that replank manages, with its pool. */
export function workersIn({ nodes, instanceOf, run, cluster, step }: NodesContext): Worker[] {
  return nodes.flatMap((node) => {
    const instance = instanceOf(node);
    if (!instance || node.isControlPlane || node.foreign) return [];
    const [pool = ''] = poolsOf(run.settings.pools, node.labels, instance.group);
    const { ami, replacesOthers } = cluster.sources[pool] ?? {};
    const hasOtherAmi = !step.reverts && replacesOthers && instance.imageId !== ami;
    const isOutdated = !kubeletWanted(run, step).is(node.kubelet) || hasOtherAmi;
    return { ...node, instanceId: instance.id, pool, isOutdated };
  });
}

/** A Node whose update conflicts with another writer's is tainted at the next poll. */
export async function taintOutdated(context: NodesContext, workers: Worker[]) {
  const due = workers.filter((node) => node.isOutdated && !hasOutdatedTaint(node) && !node.cordoned);
  if (due.length === 0) return;
  await context.records.put('checkpoint', NEEDS_CLEANUP, {});
  const tainted = await mapConcurrently(due, (node) =>
    setOutdatedTaint(context.api, node, true).catch(ignoring(ERRORS.notYet)),
  );
  const byUid = new Map(due.map(({ uid }, index) => [uid, tainted[index]]));
  context.nodes = context.nodes.map((node) => byUid.get(node.uid) ?? node);
}
