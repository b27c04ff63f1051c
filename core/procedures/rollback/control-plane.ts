/** The steps that give the control plane its old manifests back. They use the same sequences as the upgrade. */
import {
  COMPONENTS,
  CONTROLLERS,
  type Component,
  componentsIn,
  KUBERNETES_COMPONENTS,
} from '../../kubeadm/components.ts';
import { onlyIf } from '../../lists.ts';
import { type ControlPlaneNode, isControlPlane, isSelfHosted, type NodeRecord, type Swap } from '../../run/records.ts';
import { changeDaemonSet, componentOn, daemonSetChangeOf, stopTemporaryPod } from '../self-hosted.ts';
import { expand } from '../sequence.ts';
import { changeStaticPods, endRestartBackOff, staticPodChangeOf } from '../static-pods.ts';
import { stepOn } from '../steps.ts';
import { rejoinIfOutOfService } from './nodes.ts';
import { downOn, everyApiServerHasServedNewMinor, type RunProgress, swapsOn } from './progress.ts';

const [staticPodsBack, daemonSetBack] = [changeStaticPods('back'), changeDaemonSet('back')];

/**
 * The control-plane nodes, the last one upgraded first. A node that is out of service goes before the others, and then any
 * whose API server is down, so that no more nodes are out at once than already are.
 */
function inRollbackOrder(progress: RunProgress) {
  const visited = [...progress.finished, progress.currentStep].map((step) => step?.node?.instanceId);
  const rank = (node: NodeRecord) => {
    if (node.outOfService) return 2 * visited.length;
    return (
      visited.lastIndexOf(node.instanceId) + (downOn(progress, node).includes('kube-apiserver') ? visited.length : 0)
    );
  };
  return progress.nodes.filter(isControlPlane).toSorted((a, b) => rank(b) - rank(a));
}

/** Undoes these swaps, returns the node to service, and verifies the old components again after the kubelet's restart. */
function undoSwaps(node: ControlPlaneNode, swaps: Swap[], { nodes, reports }: RunProgress) {
  const components = COMPONENTS.filter((each) => swaps.some(({ component }) => component === each));
  if (components.length === 0) return rejoinIfOutOfService(node, 'control-plane');
  const change = staticPodChangeOf(node, components, (reports ?? nodes.filter(isControlPlane)).length === 1);
  return [
    ...expand(staticPodsBack, change),
    ...onlyIf(change.changesOnlyControllers, ...rejoinIfOutOfService(node, 'control-plane')),
    stepOn(node, 'control-plane', 'wait-for-hash', components),
  ];
}

const staticPodSwapsOn = (node: ControlPlaneNode, progress: RunProgress) =>
  swapsOn(progress, node).filter(({ component }) => !isSelfHosted(node, component));

const hasHalfChangedStaticPods = (node: ControlPlaneNode, progress: RunProgress) =>
  staticPodSwapsOn(node, progress).some(({ hashAfter }) => !hashAfter) ||
  (progress.currentStep?.phase === 'control-plane' && progress.currentStep.node?.instanceId === node.instanceId);

/** Rolls back each DaemonSet whose swaps `isDue` picks, the last first. Any other DaemonSet only loses its temporary pods. */
function undoDaemonSets(progress: RunProgress, isDue: (swaps: Swap[]) => boolean) {
  const { currentStep, swaps } = progress;
  const nodes = inRollbackOrder(progress).filter(({ controlPlane }) => controlPlane.selfHosted);
  const swapsOf = (component: Component) => swaps.filter((swap) => swap.component === component && nodes.length > 0);
  const due = KUBERNETES_COMPONENTS.filter((component) => swapsOf(component).length > 0 && isDue(swapsOf(component)));
  // Changing a DaemonSet takes a running API server. A temporary one has the old version, so none is started where the new version stays.
  const startsApiServer = due.length > 0 && (due.includes('kube-apiserver') || swapsOf('kube-apiserver').length === 0);
  const undo = (component: Component) => {
    const hasTemporaryPod = (node: NodeRecord) => node.standIns?.includes(component) ?? false;
    const isTemporaryPodServing = (node: NodeRecord) =>
      hasTemporaryPod(node) && !node.outOfService && node.instanceId !== currentStep?.node?.instanceId;
    if (due.some((each) => each === component))
      return expand(daemonSetBack, daemonSetChangeOf(nodes, component, isTemporaryPodServing));
    if (component === 'kube-apiserver' && startsApiServer)
      return nodes.flatMap((node) => [
        stepOn(node, 'self-hosted', 'dismiss-stand-in', [component]),
        ...rejoinIfOutOfService(node, 'self-hosted'),
      ]);
    return nodes.flatMap((node) => {
      // The rollback of this node's static pods also stops its temporary pod.
      if (hasHalfChangedStaticPods(node, progress)) return [];
      return hasTemporaryPod(node)
        ? expand(stopTemporaryPod, componentOn(node, component))
        : onlyIf(component === 'kube-apiserver', ...rejoinIfOutOfService(node, 'self-hosted'));
    });
  };
  return [
    ...onlyIf(
      startsApiServer,
      ...nodes.map((node) => stepOn(node, 'self-hosted', 'revive-api-server', ['kube-apiserver'])),
    ),
    ...KUBERNETES_COMPONENTS.toReversed().flatMap(undo),
  ];
}

/** The nodes as they will be after the rollback of the DaemonSets, which returns some of them to service. */
const nodesAfterDaemonSets = (progress: RunProgress) =>
  inRollbackOrder(progress).map((node) =>
    node.controlPlane.selfHosted && !hasHalfChangedStaticPods(node, progress) ? { ...node, outOfService: false } : node,
  );

export const undoControlPlane = (progress: RunProgress) => [
  ...undoDaemonSets(progress, () => true),
  ...nodesAfterDaemonSets(progress).flatMap((node) => undoSwaps(node, staticPodSwapsOn(node, progress), progress)),
];

/**
 * The swaps on a node whose component was verified, and has failed since. Once kubelets may have been upgraded, only the
 * controller manager and the scheduler count, since they may be a minor behind. They do not count while their API server is down.
 */
function failedSinceVerified(node: ControlPlaneNode, progress: RunProgress) {
  const down = downOn(progress, node);
  const counts = (component: Component) =>
    CONTROLLERS.includes(component) ? !down.includes('kube-apiserver') : !progress.isPastNoReturn;
  return staticPodSwapsOn(node, progress).filter(
    ({ component, hashAfter }) => hashAfter && down.includes(component) && counts(component),
  );
}

export const undoFailedComponents = (progress: RunProgress) =>
  inRollbackOrder(progress).flatMap((node) => {
    const failed = failedSinceVerified(node, progress);
    return failed.length > 0 ? undoSwaps(node, failed, progress) : [];
  });

/** A half-changed node is rolled back whole. Past the point of no return, only its unverified components are. */
function undoHalfChangedStaticPods(node: ControlPlaneNode, progress: RunProgress) {
  const all = staticPodSwapsOn(node, progress);
  const unverified = [...all.filter(({ hashAfter }) => !hashAfter), ...failedSinceVerified(node, progress)];
  const isPastNoReturn = progress.isPastNoReturn || everyApiServerHasServedNewMinor(progress);
  // The old API server could not talk to an etcd member that has moved to TLS.
  const needsOldEtcd =
    node.controlPlane.etcd?.securing && unverified.some(({ component }) => component === 'kube-apiserver');
  if (unverified.length > 0) return undoSwaps(node, isPastNoReturn && !needsOldEtcd ? unverified : all, progress);
  return [
    ...onlyIf(
      all.length > 0 && hasHalfChangedStaticPods(node, progress),
      ...expand(endRestartBackOff, staticPodChangeOf(node, [], false)),
    ),
    ...rejoinIfOutOfService(node, 'control-plane'),
  ];
}

/** Rolls back only what is half changed. A DaemonSet is half changed until its pod has been verified on every node. */
export const undoHalfChangedComponents = (progress: RunProgress) => [
  ...undoDaemonSets(progress, (swaps) => swaps.some(({ hashAfter }) => !hashAfter)),
  ...nodesAfterDaemonSets(progress).flatMap((node) => undoHalfChangedStaticPods(node, progress)),
];

/** The records of a halted run do not say what is wrong, so every control-plane node has to be seen healthy. */
export const verifyAfterHalt = ({ halted = false, nodes }: RunProgress) =>
  onlyIf(halted, ...nodes.filter(isControlPlane)).map((node) =>
    stepOn(node, 'control-plane', 'rejoin-balancer', componentsIn(node.controlPlane.manifests)),
  );
