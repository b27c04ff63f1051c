/** Which workers have yet to be upgraded. */

import { poolsOf } from '../../../core/api/pool.ts';
import { inTurns } from '../../../core/concurrency.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { ERRORS, ignoring } from '../../../core/run/errors.ts';
import { UNTIDY } from '../../../core/run/records.ts';
import type { Run } from '../../../core/run/run.ts';
import { hopVersionOf } from '../../../core/run/run.ts';
import { isTainted, setTaint } from '../../clients/kubernetes/nodes.ts';
import type { Scene } from '../nodes-snapshot.ts';

/** The hop's version, or in a rollback whichever a node had before it. */
export function kubeletWanted(run: Run, { reverts = false }: { reverts?: boolean }) {
  const target = hopVersionOf(run);
  return {
    is: (version: string) => sameVersion(version, target) !== reverts,
    name: reverts ? `a version before ${target}` : target,
  };
}

/** Every worker that is replank's to upgrade, with its pool. */
export function workersIn({ nodes, instanceOf, run, cluster, step }: Scene) {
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
export type Worker = ReturnType<typeof workersIn>[number];

/** A Node that changed just then is tainted at the next look. */
export async function taintOutdated(scene: Scene, workers: Worker[]) {
  const due = workers.filter((node) => node.isOutdated && !isTainted(node) && !node.cordoned);
  if (due.length === 0) return;
  await scene.records.put('checkpoint', UNTIDY, {});
  const tainted = new Map(
    await inTurns(
      due,
      async (node) => [node.uid, await setTaint(scene.api, node, true).catch(ignoring(ERRORS.notYet))] as const,
    ),
  );
  scene.nodes = scene.nodes.map((node) => tainted.get(node.uid) ?? node);
}
