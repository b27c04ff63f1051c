import { COMPONENTS } from './components.ts';
import { type ControlPlaneNode, isControlPlane, type NodeRecord, type Swap } from './records.ts';
import { changeControlPlane, stepsOn } from './route.ts';

import type { Step } from './steps.ts';
import { minorsBetween, tagOf } from './version.ts';

/** How far a run has got, from its records alone, since the cluster may not answer. */
export interface Wreck {
  /** The run has been resumed. */
  resumed?: boolean;
  /** It halted, and no plan has found the cluster healthy since. */
  halted?: boolean;
  /** The step that was cut short. Absent if the run is at rest. */
  at?: Step;
  /** The forward steps that were finished, in order. */
  finished: Step[];
  nodes: NodeRecord[];
  /** Those that have not been undone. */
  swaps: Swap[];
  /** The run is past the point of no return. */
  committed: boolean;
}

const swapsOn = (node: NodeRecord, swaps: Swap[]) => swaps.filter(({ instanceId }) => instanceId === node.instanceId);
const componentsOf = (swaps: Swap[]) => COMPONENTS.filter((each) => swaps.some(({ component }) => component === each));

export const rejoining = (node: NodeRecord, phase: Step['phase']) =>
  node.outOfService ? [stepsOn(node, phase)('rejoin-balancer')] : [];

/** Upstream supports no way back to a minor once every API server has served on a newer one. */
export function everyApiServerHasServedNewMinor({ nodes, swaps }: Wreck) {
  const crossing = nodes.filter(isControlPlane).filter(({ controlPlane }) => {
    const { before, after = before } = controlPlane.manifests['kube-apiserver'];
    return minorsBetween(tagOf(before.image), tagOf(after.image)) > 0;
  });
  const hasServed = (node: NodeRecord) =>
    swapsOn(node, swaps).some(({ component, hashAfter }) => component === 'kube-apiserver' && hashAfter);
  return crossing.length > 0 && crossing.every(hasServed);
}

/** A node that is out of service comes first, so that no two are out at once. */
function lastFirst({ at, finished, nodes }: Wreck) {
  const visited = [...finished, at].map((step) => step?.node?.instanceId);
  const rank = (node: NodeRecord) => (node.outOfService ? visited.length : visited.lastIndexOf(node.instanceId));
  return nodes.filter(isControlPlane).toSorted((a, b) => rank(b) - rank(a));
}

/** Takes these swaps back, returns the node to service, and proves that they still hold after the kubelet's restart. */
function takeBack(node: ControlPlaneNode, swaps: Swap[], { nodes }: Wreck) {
  const components = componentsOf(swaps);
  const back = changeControlPlane(node, components, nodes.filter(isControlPlane).length === 1 ? 'back' : undefined);
  return [
    ...back,
    ...(back.at(-1)?.kind === 'rejoin-balancer' ? [] : rejoining(node, 'control-plane')),
    ...(components.length > 0 ? [stepsOn(node, 'control-plane')('wait-for-hash', components)] : []),
  ];
}

export const everyNodeBack = (wreck: Wreck) =>
  lastFirst(wreck).flatMap((node) => takeBack(node, swapsOn(node, wreck.swaps), wreck));

/** A node that is half changed goes back: whole, or just its unproven components where no more may. The others stay. */
export const nodeInHandBack = (wreck: Wreck) =>
  lastFirst(wreck).flatMap((node) => {
    const all = swapsOn(node, wreck.swaps);
    const unproven = all.filter(({ hashAfter }) => !hashAfter);
    const isOneWay = wreck.committed || everyApiServerHasServedNewMinor(wreck);
    if (unproven.length > 0) return takeBack(node, isOneWay ? unproven : all, wreck);
    const isFresh = all.length > 0 && wreck.at?.node?.instanceId === node.instanceId;
    return [
      ...(isFresh ? [stepsOn(node, 'control-plane')('refresh-kubelet')] : []),
      ...rejoining(node, 'control-plane'),
    ];
  });

/** An AMI that has yet to yield a working node must not stay on its group, which may launch from it at any time. */
export function unprovenImages({ at, finished, nodes }: Wreck) {
  const unproven = new Map<string | undefined, Step>();
  for (const step of finished) {
    if (step.kind === 'set-image') unproven.set(step.pool, step);
    if (step.kind === 'launch') unproven.delete(nodes.find((each) => each.instanceId === step.node?.instanceId)?.pool);
  }
  if (at?.kind === 'set-image') unproven.set(at.pool, at);
  return [...unproven.values()];
}

/** What a step on a node, or on a pool, leaves to be undone, and what people are told once it is. */
export function nodeStepBack(at: Step, wreck: Wreck) {
  const node = wreck.nodes.find(({ instanceId }) => instanceId === at.node?.instanceId);
  const images = unprovenImages(wreck);
  if (!node) return { message: 'The group has its earlier AMI again.', steps: images };
  const step = stepsOn(node, 'node');
  switch (at.kind) {
    case 'launch':
      return {
        message: `The replacement was removed, and ${node.name} is untouched.`,
        steps: [step('remove-replacement'), ...images],
      };
    case 'retire':
      return { message: `${node.name} is drained, and its replacement is in service.`, steps: images };
    default:
      return {
        message: `${node.name} is back in service.${node.pool ? ' Its replacement stays too.' : ''}`,
        steps: [
          ...(at.kind === 'upgrade-kubelet' ? [step('upgrade-kubelet')] : []),
          ...rejoining(node, 'node'),
          step('uncordon'),
          ...images,
        ],
      };
  }
}

/** The records of a run that halted do not say what is wrong, so each node must show itself healthy. */
export const proofOfHealth = ({ halted, nodes }: Wreck) =>
  halted
    ? nodes.filter(isControlPlane).map((node) => stepsOn(node, 'control-plane')('rejoin-balancer', [...COMPONENTS]))
    : [];
