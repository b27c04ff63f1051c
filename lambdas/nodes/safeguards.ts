/**
 * Repeats the plan's checks before a termination, because volumes, pods, protection and nodes can appear after a plan.
 */

import type { Finding } from '../../core/api/findings.ts';
import { plannedOverridesOf } from '../../core/api/overrides.ts';
import { secondsSince } from '../../core/duration.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { NodeUpgrade, Replacement } from '../../core/run/pool-rollout.ts';
import { type Group, STALE_SECONDS } from '../clients/ec2/groups.ts';
import { hasScaleDownProtection, type Node } from '../clients/kubernetes/nodes.ts';
import { isPinnedTo, mayBeOn, type NamedNode, type Volume } from '../clients/kubernetes/volumes.ts';
import { listPods, listPodsIn } from '../clients/kubernetes/workloads.ts';
import type { StepContext } from '../runtime/step.ts';
import { findNodeByUid, type NodesContext } from './context.ts';
import { type DrainContext, overriddenSubjects, wasEphemeral } from './draining.ts';
import { hostPathsOn, localVolumesOn, protectionsOf } from './termination-findings.ts';

const FINDINGS_SHOWN = 3;

async function dataOn(context: DrainContext, node: NamedNode) {
  const { api } = context;
  const accepted = overriddenSubjects(context, 'local-volume');
  const volumes: Volume[] = [];
  for (const volume of await context.volumes()) {
    const isSuspect = volume.hasData && (isPinnedTo(volume, node) || mayBeOn(volume, node));
    if (isSuspect && !accepted.includes(volume.claim) && !(await wasEphemeral(context, volume.claim)))
      volumes.push(volume);
  }
  const pods = await listPods(api, node.name);
  // If a volume's affinity names no node, only the pod that uses the volume shows where it is.
  const namespaces = new Set(volumes.flatMap((volume) => (isPinnedTo(volume, node) ? [] : volume.namespace)));
  const others = await Promise.all([...namespaces].map((namespace) => listPodsIn(api, namespace)));
  return [...localVolumesOn([node], volumes, [...pods, ...others.flat()]), ...hostPathsOn([node], pods)];
}

/**
 * A finding fails the node only after the state that began at `since` has lasted a while. A group may still show
 * protection that was removed, and a generic ephemeral volume stays bound for a moment after its pod is gone.
 */
function throwOnFindings({ run }: StepContext, name: string, findings: Finding[], since: string) {
  const blocking = findings.filter(({ id }) => !plannedOverridesOf(run).includes(id));
  if (blocking.length === 0) return;
  const lines = blocking
    .slice(0, FINDINGS_SHOWN)
    .map(({ id, subject, message, remedy }) => `${subject}: ${message} ${remedy} To go on anyway, override ${id}.`);
  if (blocking.length > FINDINGS_SHOWN) lines.push(`There are ${blocking.length - FINDINGS_SHOWN} more such findings.`);
  const message = `${name} may not be terminated. ${lines.join(' ')}`;
  throw secondsSince(since) < STALE_SECONDS ? new NotYet(message) : new StepFailed(message);
}

type Identity = Pick<NodeUpgrade, 'name' | 'uid' | 'instanceId'>;

function protectionOf(context: NodesContext, { name, uid, instanceId }: Identity) {
  const node = findNodeByUid(context, { uid });
  const instance = { name, instanceId, isProtectedByReplank: node !== undefined && hasScaleDownProtection(node) };
  return context.group ? [...protectionsOf([instance], context.group)] : [];
}

/** Checks only for data on the node's disks, for a stage whose role may not call Auto Scaling. */
export async function requireNoData(context: DrainContext, node: NamedNode, since: string) {
  throwOnFindings(context, node.name, await dataOn(context, node), since);
}

export function requireUnprotected(context: NodesContext, old: Identity, since: string) {
  throwOnFindings(context, old.name, protectionOf(context, old), since);
}

/** Throws unless an old node may be terminated. Its disks may still hold data after its Node is gone. */
export async function requireTerminable(context: NodesContext, old: Identity, since: string) {
  const { name, instanceId } = old;
  const data = await dataOn(context, { name, instanceId, labels: findNodeByUid(context, old)?.labels ?? {} });
  throwOnFindings(context, name, [...protectionOf(context, old), ...data], since);
}

/** A replacement's protection belongs to somebody else only if it was set after replank removed its own. */
const hasDefaultProtection = ({ shielded }: Replacement, { protectsNewInstances }: Group) =>
  shielded !== false || protectsNewInstances;

/** Throws unless a replacement that has joined the cluster may be terminated. */
export async function requireDiscardable(context: NodesContext, replacement: Replacement, node: Node, since: string) {
  const { group } = context;
  const { instanceId = '' } = replacement;
  const isProtectedByReplank = group !== undefined && hasDefaultProtection(replacement, group);
  const protection = group ? protectionsOf([{ name: node.name, instanceId, isProtectedByReplank }], group) : [];
  throwOnFindings(context, node.name, [...protection, ...(await dataOn(context, { ...node, instanceId }))], since);
}
