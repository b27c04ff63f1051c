/** The drain of a new control-plane node that is to be discarded. */

import { StepFailed } from '../../../core/run/errors.ts';
import type { Replacement } from '../../../core/run/pool-rollout.ts';
import { secondsAt } from '../../../core/run/run.ts';
import { holdsDrain } from '../../clients/kubernetes/drain.ts';
import { findNode, isCordonedBy, type Node, uncordon } from '../../clients/kubernetes/nodes.ts';
import { listPods } from '../../clients/kubernetes/workloads.ts';
import { drainNode, overridden } from '../../nodes/draining.ts';
import type { Scene } from '../../nodes/nodes-snapshot.ts';
import { requireDiscardable } from '../../nodes/safeguards.ts';
import { within } from '../../runtime/step.ts';

/** A newcomer's pods get this long, unless one asks not to be disrupted. It has had few, and none for long. */
const DRAIN_SECONDS = 120;

async function isWorthDraining(scene: Scene, node: Node) {
  if (!node.ready) return false;
  if (secondsAt(scene.run.position) < DRAIN_SECONDS) return true;
  const disruptable = overridden(scene, 'pod-not-to-be-disrupted');
  return (await listPods(scene.api, node.name)).some((pod) => holdsDrain(pod, disruptable));
}

/** Returns once the node may be taken out of the control plane. A node that may not is left in service. */
export async function emptyNewcomer(scene: Scene, replacement: Replacement, node: Node) {
  const { api, run, records } = scene;
  const { since } = run.position;
  // Past this checkpoint its API server and its member may be gone, so it could no longer stay in service.
  const emptied = `emptied#${replacement.instanceId}`;
  if (await records.find('checkpoint', emptied)) return;
  try {
    if (!isCordonedBy(node, run.id)) await requireDiscardable(scene, replacement, node, since);
    if (await isWorthDraining(scene, node)) {
      const limit = Math.max(DRAIN_SECONDS, run.settings.timeouts.drainSeconds);
      await within(limit, run, drainNode(scene, node, since, true));
    }
    await requireDiscardable(scene, replacement, node, since);
  } catch (error) {
    const cordoned = error instanceof StepFailed && (await findNode(api, node));
    if (cordoned) await uncordon(api, cordoned);
    throw error;
  }
  await records.put('checkpoint', emptied, {});
}
