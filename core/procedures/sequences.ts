/** The steps by which the control plane changes in place, forwards and backwards alike. */

import type { Component } from '../kubeadm/components.ts';
import { CONTROLLERS } from '../kubeadm/components.ts';
import type { ControlPlaneNode } from '../run/records.ts';
import type { Direction, Step, StepKind } from './steps.ts';

export const stepsOn =
  ({ name, instanceId }: { name: string; instanceId: string }, phase: Step['phase']) =>
  (kind: StepKind, components?: Component[]): Step => ({ kind, phase, node: { name, instanceId }, components });

export const when = <T>(condition: boolean, ...items: T[]) => (condition ? items : []);

export const checkHealth = (phase: Step['phase'], soak?: boolean): Step => ({
  kind: 'check-health',
  phase,
  soak: soak || undefined,
});

/**
 * `alone` is for the only etcd member, which has no peer to get its data back from, and says which way it goes. That
 * takes a snapshot from after the API server's stop, and a DaemonSet's cannot be stopped.
 */
function changeMember(node: ControlPlaneNode, alone?: Direction): Step[] {
  const step = stepsOn(node, 'control-plane');
  const { etcd, selfHosted } = node.controlPlane;
  const announce = when(etcd?.securing?.forward !== etcd?.securing?.back, step('announce-peer-url'));
  return [
    ...when(alone === 'forward' && !selfHosted, step('snapshot-member')),
    step('upgrade-etcd'),
    ...when(alone === 'back' && !selfHosted, step('recover-member')),
    // The others are told while the member starts. A lone one has to run to be told.
    ...when(!alone, ...announce),
    step('wait-for-hash', ['etcd']),
    ...when(Boolean(alone), ...announce),
  ];
}

/** Ends the kubelet's back-off, and the guard's watch. Only a kubelet that has never stopped restarts a DaemonSet's API server. */
export function windDown(node: ControlPlaneNode) {
  const kinds: StepKind[] = ['revive-api-server', 'dismiss-stand-in'];
  const step = stepsOn(node, 'control-plane');
  return node.controlPlane.selfHosted ? kinds.map((kind) => step(kind, ['kube-apiserver'])) : [step('refresh-kubelet')];
}

/**
 * The one sequence by which a node's static pods change.
 *
 * The controllers stop with the API server. Left running they would crash without it, and on the way back they would
 * be newer than it for a moment.
 */
export function changeControlPlane(node: ControlPlaneNode, components: Component[], alone?: Direction): Step[] {
  const step = stepsOn(node, 'control-plane');
  const swap = (swapped: Component[]) => [step('swap-manifest', swapped), step('wait-for-hash', swapped)];
  if (components.every((component) => CONTROLLERS.includes(component))) {
    return when(components.length > 0, ...swap(components), step('refresh-kubelet'));
  }
  const isStatic = !node.controlPlane.selfHosted;
  return [
    step('leave-balancer'),
    ...when(isStatic, step('stop-api-server')),
    ...when(components.includes('etcd'), ...changeMember(node, alone)),
    ...when(isStatic, ...swap(['kube-apiserver']), ...swap(CONTROLLERS)),
    ...windDown(node),
    step('rejoin-balancer'),
  ];
}

/** An API server and its stand-in take turns at one port, so the node is out of service while they do. */
export function exchange(node: ControlPlaneNode, component: Component, ...kinds: StepKind[]) {
  const all: StepKind[] = component === 'kube-apiserver' ? ['leave-balancer', ...kinds, 'rejoin-balancer'] : kinds;
  return all.map((kind) => stepsOn(node, 'self-hosted')(kind, [component]));
}

/**
 * The one sequence by which a self-hosted component changes. A lone one needs a stand-in to replace itself. So does
 * every API server, since a kubelet may know no other than its own node's, and would never hear of the next pod.
 * `raised` says which nodes have theirs already.
 */
export function changeDaemonSet(
  nodes: ControlPlaneNode[],
  component: Component,
  direction: Direction,
  raised: (node: ControlPlaneNode) => boolean = () => false,
): Step[] {
  const standsIn = component === 'kube-apiserver' || nodes.length === 1;
  const components = [component];
  return [
    ...nodes.flatMap((node) => when(standsIn && !raised(node), ...exchange(node, component, 'raise-stand-in'))),
    { kind: 'roll-daemon-set', phase: 'self-hosted', components },
    ...nodes.flatMap((node, index) => [
      ...exchange(node, component, ...when<StepKind>(standsIn, 'dismiss-stand-in'), 'wait-for-hash'),
      ...when(direction === 'forward', {
        ...checkHealth('self-hosted', index === 0 && component === 'kube-apiserver'),
        components,
      }),
    ]),
  ];
}
