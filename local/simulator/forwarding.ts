/** A node's forwarding of its API server's connections, modelled on ssm/scripts/lib/forwarding.sh. */

import type { ClusterState } from './cluster-state.ts';
import type { Machine } from './machine.ts';

const IDLE_SECONDS = 120;
const MOST_SECONDS = 900;

export const endpointOf = ({ address }: Machine) => `${address}:6443`;

const answersForItself = (node: Machine) => !node.forwarding?.unit?.peer && node.isHealthy('kube-apiserver');

export const firstServingPeer = ({ machines }: ClusterState, endpoints: string[]) =>
  endpoints.flatMap((endpoint) => machines.filter((each) => endpointOf(each) === endpoint)).find(answersForItself);

export const obstacleOn = ({ shape }: ClusterState, { name }: Machine) => shape.obstaclesToForwarding?.[name];

/** The node whose API server answers a connection from outside to this node, if any does. */
export function answering(world: ClusterState, node: Machine, peer = node.forwarding?.unit?.peer) {
  const obstacle = obstacleOn(world, node);
  if (!node.running || (peer && obstacle === 'drops-packets')) return undefined;
  const server = peer && obstacle !== 'bypasses-netfilter' ? peer : node;
  return server.isHealthy('kube-apiserver') ? server : undefined;
}

/** Starts the unit unless it is forwarding already, and returns the peer if one serves. */
export function ensureForwarding(world: ClusterState, { forwarding }: Machine, run: string) {
  if (!forwarding) return undefined;
  const peer = forwarding.unit?.peer ?? firstServingPeer(world, forwarding.peers);
  forwarding.unit = { run, peer, lastHeartbeatAt: world.clock.now() };
  return peer;
}

export function resumeForwarding(
  world: ClusterState,
  node: Machine,
  given: Record<'RUN' | 'FORWARDING' | 'BACK', string>,
) {
  if (given.FORWARDING && !ensureForwarding(world, node, given.RUN) && !given.BACK)
    throw new Error('The node can no longer forward to another API server, so its own was not stopped.');
}

/** One turn of the unit's loop. */
export function keepForwarding(world: ClusterState, node: Machine) {
  const { forwarding } = node;
  if (!forwarding?.unit) return;
  const { unit, peers } = forwarding;
  const silence = (world.clock.now() - unit.lastHeartbeatAt) / 1000;
  if (silence > MOST_SECONDS || (silence > IDLE_SECONDS && node.isHealthy('kube-apiserver')))
    forwarding.unit = undefined;
  else if (!unit.peer || !answersForItself(unit.peer)) unit.peer = firstServingPeer(world, peers);
}
