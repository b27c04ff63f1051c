import type { Component } from '../kubeadm/components.ts';
import { COMPONENTS, CONTROLLERS, componentsIn, KUBERNETES } from '../kubeadm/components.ts';
import { servedBy } from '../policy/hops.ts';
import { minorsBetween } from '../policy/version.ts';
import type { NodeReport } from '../run/outage.ts';
import type { Window } from '../run/pool-rollout.ts';
import { type ControlPlaneNode, isControlPlane, isSelfHosted, type NodeRecord, type Swap } from '../run/records.ts';
import { TIDY_UP } from './route.ts';
import { changeControlPlane, changeDaemonSet, exchange, stepsOn, when, windDown } from './sequences.ts';
import type { Step } from './steps.ts';

/** How far a run has got, from its records alone, since the cluster may not answer. */
export interface Wreck {
  /** The run has been resumed. */
  resumed?: boolean;
  /** It halted, and no plan has found the cluster healthy since. */
  halted?: boolean;
  /** The step that was cut short. Absent if the run is at rest. */
  at?: Step;
  /** The forward steps that were finished, in order, each with its attempt. */
  finished: Step[];
  /** The same, with those at which the run stopped or is now, and which may so be half done. */
  begun?: Step[];
  nodes: NodeRecord[];
  /** Those that have not been undone. */
  swaps: Swap[];
  /** `kind` is the step that rolls a pool of workers, and is absent for a group of the control plane. */
  windows?: (Window & { kind?: 'replace-pool' | 'upgrade-pool' })[];
  /** It may have tainted a node, or given a Deployment a second pod. */
  untidy?: boolean;
  /** Where the hop before this one left the cluster. */
  reached?: string;
  /** The run is past the point of no return. */
  committed: boolean;
  /** It is past that point, and the nodes' backups do not lead back to where the hop began. */
  isIrreversible?: boolean;
  /** What the control-plane nodes say now, if they have been asked. */
  reports?: NodeReport[];
}

const swapsOn = (node: NodeRecord, swaps: Swap[]) => swaps.filter(({ instanceId }) => instanceId === node.instanceId);
const componentsOf = (swaps: Swap[]) => COMPONENTS.filter((each) => swaps.some(({ component }) => component === each));

export const rejoining = (node: NodeRecord, phase: Step['phase']) =>
  node.outOfService ? [stepsOn(node, phase)('rejoin-balancer')] : [];

/** Upstream supports no way back to a minor once every API server has served on a newer one. */
export function everyApiServerHasServedNewMinor({ nodes, swaps }: Wreck) {
  const crossing = nodes.filter(isControlPlane).filter(({ controlPlane }) => {
    const { before, after = before } = controlPlane.manifests['kube-apiserver'];
    return minorsBetween(servedBy(before), servedBy(after)) > 0;
  });
  const hasServed = (node: NodeRecord) =>
    swapsOn(node, swaps).some(({ component, hashAfter }) => component === 'kube-apiserver' && hashAfter);
  return crossing.length > 0 && crossing.every(hasServed);
}

export const downOn = ({ reports = [] }: Wreck, node: { instanceId: string }) =>
  reports.find(({ instanceId }) => instanceId === node.instanceId)?.down ?? [];

/** A node that is out of service comes first, and then any whose API server is down, so that no more are out at once. */
function lastFirst(wreck: Wreck) {
  const visited = [...wreck.finished, wreck.at].map((step) => step?.node?.instanceId);
  const rank = (node: NodeRecord) => {
    if (node.outOfService) return 2 * visited.length;
    return visited.lastIndexOf(node.instanceId) + (downOn(wreck, node).includes('kube-apiserver') ? visited.length : 0);
  };
  return wreck.nodes.filter(isControlPlane).toSorted((a, b) => rank(b) - rank(a));
}

/** Takes these swaps back, returns the node to service, and proves that they still hold after the kubelet's restart. */
function takeBack(node: ControlPlaneNode, swaps: Swap[], { nodes, reports }: Wreck) {
  const components = componentsOf(swaps);
  const isAlone = (reports ?? nodes.filter(isControlPlane)).length === 1;
  const back = changeControlPlane(node, components, isAlone ? 'back' : undefined);
  return [
    ...back,
    ...(back.at(-1)?.kind === 'rejoin-balancer' ? [] : rejoining(node, 'control-plane')),
    ...(components.length > 0 ? [stepsOn(node, 'control-plane')('wait-for-hash', components)] : []),
  ];
}

const staticSwapsOn = (node: ControlPlaneNode, { swaps }: Wreck) =>
  swapsOn(node, swaps).filter(({ component }) => !isSelfHosted(node, component));

/** The DaemonSets whose swaps are `due` go back, last first. Any other that has a stand-in just loses it. */
function daemonSetsBack(wreck: Wreck, due: (swaps: Swap[]) => boolean) {
  const { at, swaps } = wreck;
  const nodes = lastFirst(wreck).filter(({ controlPlane }) => controlPlane.selfHosted);
  const swapped = (component: Component) => swaps.filter((swap) => swap.component === component && nodes.length > 0);
  const going = KUBERNETES.filter((component) => swapped(component).length > 0 && due(swapped(component)));
  // A DaemonSet changes through the API. A stand-in is of the old version, so there is none where the new one stays.
  const revives = going.length > 0 && (going.includes('kube-apiserver') || swapped('kube-apiserver').length === 0);
  const back = (component: Component) => {
    const stands = (node: NodeRecord) => node.standIns?.includes(component) ?? false;
    const isWhole = (node: NodeRecord) =>
      stands(node) && !node.outOfService && node.instanceId !== at?.node?.instanceId;
    if (going.some((each) => each === component)) return changeDaemonSet(nodes, component, 'back', isWhole);
    if (component === 'kube-apiserver' && revives)
      return nodes.flatMap((node) => [
        stepsOn(node, 'self-hosted')('dismiss-stand-in', [component]),
        ...rejoining(node, 'self-hosted'),
      ]);
    return nodes.flatMap((node) => {
      // Such a node is seen to as a whole, its stand-in included.
      if (hasStaticPodsInHand(node, wreck)) return [];
      return stands(node)
        ? exchange(node, component, 'dismiss-stand-in')
        : when(component === 'kube-apiserver', ...rejoining(node, 'self-hosted'));
    });
  };
  return [
    ...when(revives, ...nodes.map((node) => stepsOn(node, 'self-hosted')('revive-api-server', ['kube-apiserver']))),
    ...KUBERNETES.toReversed().flatMap(back),
  ];
}

const hasStaticPodsInHand = (node: ControlPlaneNode, wreck: Wreck) =>
  staticSwapsOn(node, wreck).some(({ hashAfter }) => !hashAfter) ||
  (wreck.at?.phase === 'control-plane' && wreck.at.node?.instanceId === node.instanceId);

/** The nodes as they will be once the DaemonSets are back, which leaves in service those that it sees to. */
const afterDaemonSets = (wreck: Wreck) =>
  lastFirst(wreck).map((node) =>
    node.controlPlane.selfHosted && !hasStaticPodsInHand(node, wreck) ? { ...node, outOfService: false } : node,
  );

export const everyNodeBack = (wreck: Wreck) => [
  ...daemonSetsBack(wreck, () => true),
  ...afterDaemonSets(wreck).flatMap((node) => takeBack(node, staticSwapsOn(node, wreck), wreck)),
];

/**
 * The swaps on a node whose component was proven, and has failed since. Once kubelets may have been upgraded, that is
 * only the controller manager and the scheduler, which may be a minor behind. Without their API server they prove nothing.
 */
export function failedSince(node: ControlPlaneNode, wreck: Wreck) {
  const down = downOn(wreck, node);
  const counts = (component: Component) =>
    CONTROLLERS.includes(component) ? !down.includes('kube-apiserver') : !wreck.committed;
  return staticSwapsOn(node, wreck).filter(
    ({ component, hashAfter }) => hashAfter && down.includes(component) && counts(component),
  );
}

export const failedComponentsBack = (wreck: Wreck) =>
  lastFirst(wreck).flatMap((node) => {
    const failed = failedSince(node, wreck);
    return failed.length > 0 ? takeBack(node, failed, wreck) : [];
  });

/** A node that is half changed goes back: whole, or just its unproven components where no more may. The others stay. */
function staticPodsInHandBack(node: ControlPlaneNode, wreck: Wreck) {
  const all = staticSwapsOn(node, wreck);
  const unproven = [...all.filter(({ hashAfter }) => !hashAfter), ...failedSince(node, wreck)];
  const isOneWay = wreck.committed || everyApiServerHasServedNewMinor(wreck);
  // The old API server could not talk to an etcd that has moved to TLS.
  const isBound = node.controlPlane.etcd?.securing && unproven.some(({ component }) => component === 'kube-apiserver');
  if (unproven.length > 0) return takeBack(node, isOneWay && !isBound ? unproven : all, wreck);
  return [
    ...when(all.length > 0 && hasStaticPodsInHand(node, wreck), ...windDown(node)),
    ...rejoining(node, 'control-plane'),
  ];
}

/** A DaemonSet is half changed until its pod has been proven on every node. */
export const nodeInHandBack = (wreck: Wreck) => [
  ...daemonSetsBack(wreck, (swaps) => swaps.some(({ hashAfter }) => !hashAfter)),
  ...afterDaemonSets(wreck).flatMap((node) => staticPodsInHandBack(node, wreck)),
];

/** An AMI that has yet to yield a working node must not stay on its group, which may launch from it at any time. */
function unprovenImages({ at, finished, windows = [] }: Wreck) {
  const set = [...finished, at].flatMap((step) => (step?.kind === 'set-image' ? step : []));
  return [...new Map(set.map((step) => [step.pool, step])).values()].filter(
    (step) => !windows.some(({ pool, proven }) => pool === step.pool && proven),
  );
}

/** What the pools leave to be undone. The image goes first, so that a group does not launch from it again. */
export const poolsBack = (wreck: Wreck): Step[] => [
  ...unprovenImages(wreck),
  ...(wreck.windows ?? []).flatMap(({ pool, kind, turns }): Step[] =>
    kind && turns.length > 0 ? [{ kind, phase: 'node', pool }] : [],
  ),
  ...(wreck.untidy ? [TIDY_UP] : []),
];

export const STOPPED_BETWEEN_NODES = 'No node is left half changed. Those that were finished stay upgraded.';

/** What a step on a node, or on a pool, leaves to be undone, and what people are told once it is. */
export function nodeStepBack(at: Step, wreck: Wreck) {
  const node = wreck.nodes.find(({ instanceId }) => instanceId === at.node?.instanceId);
  if (!node) return { message: STOPPED_BETWEEN_NODES, steps: poolsBack(wreck) };
  const step = stepsOn(node, 'node');
  return {
    message: `${node.name} is back in service.`,
    steps: [
      ...(at.kind === 'upgrade-kubelet' ? [step('upgrade-kubelet')] : []),
      ...rejoining(node, 'node'),
      step('uncordon'),
      ...poolsBack(wreck),
    ],
  };
}

/** A node that has begun to leave etcd goes on leaving. Until then it is the newcomer that goes. */
export function endOfSuccession({ windows = [] }: Wreck, phase: Step['phase']): Step[] {
  const { pool, turns: [turn] = [] } = windows.find(({ kind, turns }) => !kind && turns.length > 0) ?? {};
  if (turn?.state !== 'retiring') return turn ? [{ kind: 'discard-member', phase, pool }] : [];
  const node = { name: turn.name, instanceId: turn.instanceId };
  return (['remove-member', 'retire-member'] as const).map((kind) => ({ kind, phase, pool, node }));
}

/** `isWhole` if the control plane then has the nodes that the run began with. */
export function successionBack(wreck: Wreck) {
  const end = endOfSuccession(wreck, 'replacement');
  if (end[0]?.kind === 'remove-member') {
    return {
      isWhole: false,
      steps: [...end, ...poolsBack(wreck)],
    };
  }
  const old = wreck.nodes.find(({ instanceId }) => instanceId === wreck.at?.node?.instanceId);
  return {
    // A later attempt has saved the configuration that an earlier one left.
    isWhole:
      (wreck.reached ? wreck.finished.filter(({ kind }) => kind === 'plan').length === 1 : !wreck.resumed) &&
      !wreck.finished.some(({ kind, node }) => kind === 'retire-member' || (kind === 'await-member' && !node)),
    steps: [
      ...(old ? rejoining(old, 'node') : []),
      ...(old?.cordoned ? [stepsOn(old, 'node')('uncordon')] : []),
      ...poolsBack(wreck),
      ...end,
    ],
  };
}

/** The records of a run that halted do not say what is wrong, so each node must show itself healthy. */
export const proofOfHealth = ({ halted, nodes }: Wreck) =>
  halted
    ? nodes
        .filter(isControlPlane)
        .map((node) => stepsOn(node, 'control-plane')('rejoin-balancer', componentsIn(node.controlPlane.manifests)))
    : [];

export function withCordonsLifted(steps: Step[], { nodes }: Wreck) {
  const lifted = steps.filter(({ kind }) => kind === 'uncordon').map(({ node }) => node?.instanceId);
  const left = nodes.filter(({ cordoned, instanceId }) => cordoned && !lifted.includes(instanceId));
  return [...steps, ...left.map((node) => stepsOn(node, 'node')('uncordon'))];
}

export const swapsIn = (phase?: Step['phase']) => phase === 'control-plane' || phase === 'self-hosted';

/** A run that has parked gave Auto Scaling its health checks back, and those would replace a node that is stopped. */
export const withScalingSuspended = (steps: Step[], { at }: Wreck): Step[] =>
  steps.length === 0 || swapsIn(at?.phase) ? steps : [{ kind: 'suspend-scaling', phase: 'prepare' }, ...steps];
