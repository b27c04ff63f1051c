import type { Component } from '../../core/kubeadm/components.ts';
import { type Etcd, successorOf, whyNotStop } from '../../core/policy/quorum.ts';
import { NotYet } from '../../core/run/errors.ts';
import { memberOf, type Swap } from '../../core/run/records.ts';
import { together } from '../../core/together.ts';
import { whyExternalIsSick } from '../clients/run-command/etcd.ts';
import type { InHand } from './context.ts';

/** On the way back, a node whose API server is down already takes nothing away by leaving. */
export const isDownAlready = async ({ direction, others, witness }: InHand) =>
  direction === 'back' && others.length > 0 && !(await witness(['kube-apiserver']))['kube-apiserver']?.healthy;

async function whyNotLeave(hand: InHand) {
  const { node, others, direction, witness } = hand;
  // On the way back, a node that serves nobody has nothing to lose, whatever state the others are in.
  if (others.length === 0 || (direction === 'back' && node.outOfService)) return undefined;
  const looks = await Promise.allSettled(others.map((other) => witness(['kube-apiserver'], 0, other)));
  const unproven = others.filter((_, index) => {
    const look = looks[index];
    return !(look?.status === 'fulfilled' && look.value['kube-apiserver']?.healthy);
  });
  const enough = direction === 'forward' ? unproven.length === 0 : unproven.length < others.length;
  return enough || (await isDownAlready(hand))
    ? undefined
    : `the API server is not healthy, or cannot be asked, on ${unproven.map(({ name }) => name).join(', ')}`;
}

/**
 * A swap is stored once its gate has been passed, and its command may then be at work although nobody noted sending it.
 * So the gate cannot ask that this component itself be up.
 */
const isUnderWay = (swaps: Swap[], component: Component) =>
  swaps.some((swap) => swap.component === component && !swap.hashAfter);

function whyMemberStays({ node, others, direction, step }: InHand, etcd: Etcd, swaps: Swap[]) {
  const matters =
    direction === 'forward' ||
    step.phase === 'node' ||
    swaps.some(({ component, stays }) => component === 'etcd' && !stays);
  const { memberId } = memberOf(node);
  const isBeingSwapped = direction === 'forward' && isUnderWay(swaps, 'etcd');
  if (isBeingSwapped && others.length === 0) return undefined;
  const isExcused = step.phase === 'replacement' || isBeingSwapped;
  const members = etcd.members.map((each) => (isExcused && each.id === memberId ? { ...each, healthy: true } : each));
  return matters ? whyNotStop(memberId, { ...etcd, members }, direction) : undefined;
}

/** An external etcd loses no member to this node, and is no reason not to go back. It is seen through an API server. */
async function whyExternalObjects({ externalEtcd, node, others: [other], direction }: InHand, swaps: Swap[]) {
  if (direction === 'back') return undefined;
  const servers = await externalEtcd(node);
  if (servers.length > 0 || !isUnderWay(swaps, 'kube-apiserver')) return whyExternalIsSick(servers);
  return other && whyExternalIsSick(await externalEtcd(other));
}

async function lookAtEtcd(hand: InHand): Promise<{ etcd: Etcd; reason?: string }> {
  const swaps = hand.records.swaps(hand.node.instanceId);
  if (!hand.node.controlPlane.etcd)
    return { etcd: { members: [] }, reason: await whyExternalObjects(hand, await swaps) };
  const [etcd, stored] = await together([hand.etcd(), swaps]);
  return { etcd, reason: whyMemberStays(hand, etcd, stored) };
}

/** Throws NotYet unless the cluster can do without this node for a while. Returns etcd as it was seen. */
export async function requireSpare(hand: InHand) {
  const [seen, apiServers] = await together([lookAtEtcd(hand), whyNotLeave(hand)]);
  const reason = seen.reason ?? apiServers;
  if (reason) throw new NotYet(`${hand.node.name} cannot be spared: ${reason}`);
  return seen.etcd;
}

/** Returns once this node's member is seen not to lead, or has nobody to hand over to. */
export async function requireFollower(hand: InHand, etcd: Etcd) {
  const { node, hosts, direction } = hand;
  const { memberId = '' } = node.controlPlane.etcd ?? {};
  const successor = successorOf(memberId, etcd, direction);
  if (etcd.leader !== memberId || !successor) return undefined;
  const { leader } = await hosts.run(node, 'move-leader', { MEMBER: successor.id }, String(Date.now()));
  const leading = etcd.members.find(({ id }) => id === leader);
  if (!leading || leading.id === memberId) throw new NotYet(`${node.name} has yet to hand etcd's leadership over`);
  return `moved etcd's leadership to ${leading.name}`;
}
