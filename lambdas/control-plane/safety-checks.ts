/** The checks that etcd and the API can do without a control-plane node, made before any of its components stops. */

import { sortBy } from 'es-toolkit';
import { awaitAll } from '../../core/await-all.ts';
import type { Component } from '../../core/kubeadm/components.ts';
import { type Etcd, nextLeaderAfter, whyNotStop } from '../../core/policy/quorum.ts';
import { NotYet } from '../../core/run/errors.ts';
import { etcdMemberOf, type Swap } from '../../core/run/records.ts';
import { whyExternalEtcdIsUnhealthy } from '../clients/run-command/etcd.ts';
import type { ControlPlaneContext } from './context.ts';

/** In a rollback, taking a node out of service costs nothing if its API server is already down. */
export const isDownAlready = async ({ direction, others, readStatus }: ControlPlaneContext) =>
  direction === 'back' && others.length > 0 && !(await readStatus(['kube-apiserver']))['kube-apiserver']?.healthy;

async function whyApiServerMustStay(context: ControlPlaneContext) {
  const { node, others, direction, readStatus } = context;
  // In a rollback, a node that is already out of service can be changed whatever state the other nodes are in.
  if (others.length === 0 || (direction === 'back' && node.outOfService)) return undefined;
  const answers = await Promise.allSettled(others.map((other) => readStatus(['kube-apiserver'], 0, other)));
  const unverified = others.filter((_, index) => {
    const answer = answers[index];
    return !(answer?.status === 'fulfilled' && answer.value['kube-apiserver']?.healthy);
  });
  const enough = direction === 'forward' ? unverified.length === 0 : unverified.length < others.length;
  return enough || (await isDownAlready(context))
    ? undefined
    : `the API server is not healthy, or cannot be asked, on ${unverified.map(({ name }) => name).join(', ')}`;
}

/**
 * A swap is stored once its safety checks have passed, and its command may then be running even if sending it was never
 * recorded. The checks therefore cannot require that this component is up.
 */
const isUnderWay = (swaps: Swap[], component: Component) =>
  swaps.some((swap) => swap.component === component && !swap.hashAfter);

function whyMemberMustStay({ node, others, direction, step }: ControlPlaneContext, etcd: Etcd, swaps: Swap[]) {
  const matters =
    direction === 'forward' ||
    step.phase === 'node' ||
    swaps.some(({ component, stays }) => component === 'etcd' && !stays);
  const { memberId } = etcdMemberOf(node);
  const isBeingSwapped = direction === 'forward' && isUnderWay(swaps, 'etcd');
  if (isBeingSwapped && others.length === 0) return undefined;
  const isExcused = step.phase === 'replacement' || isBeingSwapped;
  const members = etcd.members.map((each) => (isExcused && each.id === memberId ? { ...each, healthy: true } : each));
  return matters ? whyNotStop(memberId, { ...etcd, members }, direction) : undefined;
}

/**
 * An external etcd has no member on this node, and never blocks a rollback. Its health is read through an API server.
 */
async function whyExternalEtcdBlocks(
  { externalEtcd, node, others: [other], direction }: ControlPlaneContext,
  swaps: Swap[],
) {
  if (direction === 'back') return undefined;
  const servers = await externalEtcd(node);
  if (servers.length > 0 || !isUnderWay(swaps, 'kube-apiserver')) return whyExternalEtcdIsUnhealthy(servers);
  return other && whyExternalEtcdIsUnhealthy(await externalEtcd(other));
}

async function checkEtcd(context: ControlPlaneContext): Promise<{ etcd: Etcd; reason?: string }> {
  const swaps = context.records.swaps(context.node.instanceId);
  if (!context.node.controlPlane.etcd)
    return { etcd: { members: [] }, reason: await whyExternalEtcdBlocks(context, await swaps) };
  const [etcd, stored] = await awaitAll([context.etcd(), swaps]);
  return { etcd, reason: whyMemberMustStay(context, etcd, stored) };
}

/**
 * Throws NotYet unless etcd and the API can do without this node for a while. Returns the state of etcd that it saw.
 */
export async function requireSafeToStop(context: ControlPlaneContext) {
  const [seen, apiServers] = await awaitAll([checkEtcd(context), whyApiServerMustStay(context)]);
  const reason = seen.reason ?? apiServers;
  if (reason) throw new NotYet(`${context.node.name} cannot be taken out of service: ${reason}`);
  return seen.etcd;
}

/** Moves etcd's leadership off this node, unless no other member can take it. Throws NotYet until it has moved. */
export async function moveEtcdLeadership(context: ControlPlaneContext, etcd: Etcd) {
  const { node, all, step, hosts, direction } = context;
  const { memberId = '' } = node.controlPlane.etcd ?? {};
  // The kubelets are upgraded in the order of `all`. Leadership moves to the last of them before that begins, and then to the
  // first, so a whole upgrade moves it only twice.
  const memberIds = (step.phase === 'node' ? all.toReversed() : all).map(
    ({ controlPlane }) => controlPlane.etcd?.memberId,
  );
  const members = sortBy(etcd.members, [({ id }) => memberIds.indexOf(id)]);
  const successor = nextLeaderAfter(memberId, { members }, direction);
  if (etcd.leader !== memberId || !successor) return undefined;
  const { leader } = await hosts.run(node, 'move-leader', { MEMBER: successor.id }, String(Date.now()));
  const leading = etcd.members.find(({ id }) => id === leader);
  if (!leading || leading.id === memberId) throw new NotYet(`${node.name} has yet to hand etcd's leadership over`);
  return `moved etcd's leadership to ${leading.name}`;
}
