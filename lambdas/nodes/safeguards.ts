/** The plan's checks of a node that is to be terminated, made again: volumes, pods, protection and nodes come after a plan. */

import type { Finding } from '../../core/api/findings.ts';
import { secondsSince } from '../../core/duration.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { Replacement } from '../../core/run/pool-rollout.ts';
import { type Group, STALE_SECONDS } from '../clients/ec2/groups.ts';
import { isShielded, type Node } from '../clients/kubernetes/nodes.ts';
import { isPinnedTo, mayBeOn, type NamedNode, type Volume } from '../clients/kubernetes/volumes.ts';
import { listPods, listPodsIn } from '../clients/kubernetes/workloads.ts';
import type { StepContext } from '../runtime/step.ts';
import { type Look, overridden, wasEphemeral } from './draining.ts';
import { nodeWith, type Scene } from './nodes-snapshot.ts';
import { hostPathsOn, localVolumesOn, protectionsOf } from './termination-findings.ts';

const FINDINGS_SHOWN = 3;

async function dataOn(look: Look, node: NamedNode) {
  const { api } = look;
  const accepted = overridden(look, 'local-volume');
  const volumes: Volume[] = [];
  for (const volume of await look.volumes()) {
    const isSuspect = volume.hasData && (isPinnedTo(volume, node) || mayBeOn(volume, node));
    if (isSuspect && !accepted.includes(volume.claim) && !(await wasEphemeral(look, volume.claim)))
      volumes.push(volume);
  }
  const pods = await listPods(api, node.name);
  // Only the pod that uses such a volume shows which node it is on.
  const namespaces = new Set(volumes.flatMap((volume) => (isPinnedTo(volume, node) ? [] : volume.namespace)));
  const others = await Promise.all([...namespaces].map((namespace) => listPodsIn(api, namespace)));
  return [...localVolumesOn([node], volumes, [...pods, ...others.flat()]), ...hostPathsOn([node], pods)];
}

/**
 * A finding fails the node only once the state that began at `since` has lasted a moment. A group may still show
 * protection that has been removed, and a generic ephemeral volume is still bound just after its pod has gone.
 */
function refuse({ run }: StepContext, name: string, findings: Finding[], since: string) {
  const standing = findings.filter(({ id }) => !run.intent.override?.includes(id));
  if (standing.length === 0) return;
  const said = standing
    .slice(0, FINDINGS_SHOWN)
    .map(({ id, subject, message, remedy }) => `${subject}: ${message} ${remedy} To go on anyway, override ${id}.`);
  if (standing.length > FINDINGS_SHOWN) said.push(`There are ${standing.length - FINDINGS_SHOWN} more such findings.`);
  const message = `${name} may not be terminated. ${said.join(' ')}`;
  throw secondsSince(since) < STALE_SECONDS ? new NotYet(message) : new StepFailed(message);
}

interface Identity {
  name: string;
  uid: string;
  instanceId: string;
}

function protectionOf(scene: Scene, { name, uid, instanceId }: Identity) {
  const node = nodeWith(scene, { uid });
  const member = { name, instanceId, isShielded: node !== undefined && isShielded(node) };
  return scene.group ? [...protectionsOf([member], scene.group)] : [];
}

/** For a stage that may not ask Auto Scaling. */
export async function requireNoData(look: Look, node: NamedNode, since: string) {
  refuse(look, node.name, await dataOn(look, node), since);
}

export function requireUnprotected(scene: Scene, old: Identity, since: string) {
  refuse(scene, old.name, protectionOf(scene, old), since);
}

/** Returns if an old node may be terminated. Its Node may be gone, and its disks still there. */
export async function requireTerminable(scene: Scene, old: Identity, since: string) {
  const { name, instanceId } = old;
  const data = await dataOn(scene, { name, instanceId, labels: nodeWith(scene, old)?.labels ?? {} });
  refuse(scene, name, [...protectionOf(scene, old), ...data], since);
}

/** A replacement's protection is somebody else's only if it came after replank had removed its own. */
const hasDefaultProtection = ({ shielded }: Replacement, { protectsAll }: Group) => shielded !== false || protectsAll;

/** Returns if a replacement that has joined the cluster may be terminated. */
export async function requireDiscardable(scene: Scene, replacement: Replacement, node: Node, since: string) {
  const { group } = scene;
  const { instanceId = '' } = replacement;
  const protection = group
    ? protectionsOf([{ name: node.name, instanceId, isShielded: hasDefaultProtection(replacement, group) }], group)
    : [];
  refuse(scene, node.name, [...protection, ...(await dataOn(scene, { ...node, instanceId }))], since);
}
