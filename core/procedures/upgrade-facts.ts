/** What the plan has found, as the conditions and lists that the upgrade procedure names. */

import { intersection, uniq } from 'es-toolkit';
import type { HookPoint } from '../api/hooks.ts';
import { type Addon, entriesOf, KUBERNETES_COMPONENTS } from '../kubeadm/components.ts';
import { followersFirst } from '../policy/quorum.ts';
import { sameVersion } from '../policy/version.ts';
import { type ControlPlaneNode, isControlPlane, isSelfHosted, type NodeRecord } from '../run/records.ts';
import { type ControlPlaneReplacement, controlPlaneReplacementOf } from './control-plane-replacement.ts';
import type { OwedHooks } from './owed-hooks.ts';
import { daemonSetChangeOf } from './self-hosted.ts';
import { staticPodChangeOf } from './static-pods.ts';

export interface UpgradeWork {
  to: string;
  nodes: NodeRecord[];
  /** The member id of etcd's leader. */
  leader: string;
  configurationChanges: boolean;
  addons: Addon[];
  /** The pools whose Auto Scaling group has another AMI than the target's. */
  staleImages: string[];
  /** In the order in which they are upgraded. A pool with 0 waves has no node to change. */
  pools?: { name: string; strategy: 'replace' | 'in-place'; waves: number }[];
  /** Set if the control-plane nodes are replaced, and not upgraded in place. */
  controlPlaneReplacements?: ControlPlaneReplacement[];
  /** The instance ids of the nodes whose kubelet this hop upgrades or reconfigures. */
  kubeletsDue: string[];
  /** The points at which the cluster has hooks. */
  hookPoints?: HookPoint[];
  owedHooks?: OwedHooks[];
  /** The hop changes only the control plane's manifests, and leaves kubeadm's configuration and the nodes alone. */
  provisional?: boolean;
  /** Another hop follows at once. */
  continues?: boolean;
  /** etcd is external and has no JSON gateway to take a snapshot through, or the run only looks at a long drain again. */
  noSnapshot?: boolean;
  /** The plan has prepared a rehearsal. */
  rehearses?: boolean;
  /** The request says to stop after the next canary. */
  stopsAfterCanary?: boolean;
  /** An earlier attempt of this run has already been under way. */
  resumed?: boolean;
}

export const oldestFirst = <T extends { createdAt: string; name: string }>(nodes: T[]) =>
  nodes.toSorted((a, b) => a.createdAt.localeCompare(b.createdAt) || a.name.localeCompare(b.name));

const changedOn = ({ controlPlane }: ControlPlaneNode) =>
  entriesOf(controlPlane.manifests).flatMap(([component, { after, placed }]) => (after && !placed ? component : []));

/** etcd's leader goes last, so that the swaps move leadership only once. The first node is the canary, and soaks. */
function staticPodNodesAmong(controlPlane: ControlPlaneNode[], leader: string) {
  const staticPodsOn = (node: ControlPlaneNode) => changedOn(node).filter((each) => !isSelfHosted(node, each));
  return followersFirst(controlPlane, (node) => node.controlPlane.etcd?.memberId === leader)
    .filter((node) => staticPodsOn(node).length > 0)
    .map((node, index) => ({
      ...staticPodChangeOf(node, staticPodsOn(node), controlPlane.length === 1),
      soaks: index === 0,
    }));
}

const daemonSetsAmong = (controlPlane: ControlPlaneNode[]) =>
  KUBERNETES_COMPONENTS.filter((component) =>
    controlPlane.some((node) => isSelfHosted(node, component) && changedOn(node).includes(component)),
  ).map((component) => daemonSetChangeOf(controlPlane, component));

export function upgradeFactsOf(work: UpgradeWork) {
  const {
    to,
    nodes,
    addons,
    staleImages,
    controlPlaneReplacements = [],
    resumed = false,
    provisional = false,
    continues = false,
  } = work;
  const kubeletsDue = new Set(work.kubeletsDue);
  const hasOldKubelet = ({ instanceId }: NodeRecord) => kubeletsDue.has(instanceId);
  const inPlace = work.controlPlaneReplacements ? [] : oldestFirst(nodes.filter(isControlPlane));
  const staticPodNodes = staticPodNodesAmong(inPlace, work.leader);
  const selfHostedComponents = daemonSetsAmong(inPlace);
  const swapsManifests = staticPodNodes.length + selfHostedComponents.length > 0;
  // A change to nothing but the kubelets' configuration has had no canary yet, and a run that is to stop needs one.
  const controlPlaneKubelets = inPlace
    .filter(hasOldKubelet)
    .map(({ name, instanceId, kubelet, controlPlane }, index) => ({
      name,
      instanceId,
      restartsStaticPods: !controlPlane.keepsStaticPods,
      node: { name, instanceId },
      soaks: index === 0 && !swapsManifests && (sameVersion(kubelet, to) || work.stopsAfterCanary === true),
    }));
  const nodesLeftCordoned = oldestFirst(nodes).filter((node) => node.cordoned && !hasOldKubelet(node));
  const pools = (work.pools ?? []).map(({ name, strategy, waves }) => ({
    name,
    waves,
    getsNewAmi: staleImages.includes(name),
    hasOldNodes: waves > 0,
    isReplaced: strategy === 'replace',
  }));

  const changesNodes =
    controlPlaneReplacements.length + controlPlaneKubelets.length > 0 || pools.some(({ hasOldNodes }) => hasOldNodes);
  // The upload also adds any RBAC that a node of the new version needs to join, or to read its configuration.
  const uploadsConfiguration = swapsManifests || work.configurationChanges || changesNodes;
  const hasLaterWork =
    uploadsConfiguration || addons.length + nodesLeftCordoned.length > 0 || pools.some(({ getsNewAmi }) => getsNewAmi);
  const changesAnything = swapsManifests || (!provisional && hasLaterWork);
  const changesControlPlane =
    swapsManifests ||
    (!provisional && controlPlaneReplacements.length + addons.length + controlPlaneKubelets.length > 0);
  return {
    // The hooks after the control plane are not owed if the hop comes to them anyway.
    owedHooks: (work.owedHooks ?? []).filter(({ hook }) => hook !== 'after-control-plane' || !changesControlPlane),
    changesAnything,
    changesControlPlane,
    isResumed: resumed,
    canSnapshot: !work.noSnapshot,
    rehearses: work.rehearses === true,
    movesEtcdToTls: inPlace.some((node) => node.controlPlane.etcd?.securing),
    swapsManifests,
    staticPodNodes,
    selfHostedComponents,
    changesMoreThanManifests: !provisional,
    uploadsConfiguration,
    controlPlaneAmis: intersection(uniq(controlPlaneReplacements.map(({ pool }) => pool)), staleImages),
    controlPlaneReplacements: controlPlaneReplacements.map((each, index) =>
      controlPlaneReplacementOf(each, index === 0),
    ),
    addons,
    nodesLeftCordoned,
    controlPlaneKubelets,
    pools,
    changesNodes,
    needsVerifying: changesAnything || resumed || provisional || continues,
    hasNextHop: continues,
  };
}
export type UpgradeFacts = ReturnType<typeof upgradeFactsOf>;
