/** Drains a new control-plane node that is about to be discarded. */

import { shortDrainSecondsOf } from '../../../core/api/cluster-settings.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import type { Replacement } from '../../../core/run/pool-rollout.ts';
import { secondsAt } from '../../../core/run/run.ts';
import { mustNotBeDisrupted } from '../../clients/kubernetes/drain.ts';
import { findNode, isCordonedBy, type Node, uncordon } from '../../clients/kubernetes/nodes.ts';
import { listPods } from '../../clients/kubernetes/workloads.ts';
import type { NodesContext } from '../../nodes/context.ts';
import { drainNode, overriddenSubjects } from '../../nodes/draining.ts';
import { requireDiscardable } from '../../nodes/safeguards.ts';
import { within } from '../../runtime/step.ts';

/** A new node has few pods, all recent, so they get only this long, unless a pod asks not to be disrupted. */
const DRAIN_SECONDS = 120;

async function isWorthDraining(context: NodesContext, node: Node) {
  if (!node.ready) return false;
  if (secondsAt(context.run.position) < DRAIN_SECONDS) return true;
  const disruptable = overriddenSubjects(context, 'pod-not-to-be-disrupted');
  return (await listPods(context.api, node.name)).some((pod) => mustNotBeDisrupted(pod, disruptable));
}

/** Returns once the node may be removed from the control plane. If that fails, the node is uncordoned and stays. */
export async function drainNewNode(context: NodesContext, replacement: Replacement, node: Node) {
  const { api, run, records } = context;
  const { since } = run.position;
  // After this checkpoint the node's API server and etcd member may be gone, so the node cannot return to service.
  const emptied = `emptied#${replacement.instanceId}`;
  if (await records.find('checkpoint', emptied)) return;
  try {
    if (!isCordonedBy(node, run.id)) await requireDiscardable(context, replacement, node, since);
    if (await isWorthDraining(context, node)) {
      const limit = Math.max(DRAIN_SECONDS, shortDrainSecondsOf(run.settings));
      await within(limit, run, drainNode(context, node, since, true));
    }
    await requireDiscardable(context, replacement, node, since);
  } catch (error) {
    const cordoned = error instanceof StepFailed && (await findNode(api, node));
    if (cordoned) await uncordon(api, cordoned);
    throw error;
  }
  await records.put('checkpoint', emptied, {});
}
