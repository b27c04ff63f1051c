import { KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { nextLeaderAfter } from '../../../core/policy/quorum.ts';
import { NotYet } from '../../../core/run/errors.ts';
import { enterState } from '../../../core/run/pool-rollout.ts';
import type { ControlPlaneNode } from '../../../core/run/records.ts';
import { deleteNode } from '../../clients/kubernetes/nodes.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import { findNodeByUid } from '../../nodes/context.ts';
import { instanceToDiscard, terminateReplacement } from '../../nodes/discarding.ts';
import { removeScaleInProtection } from '../../nodes/replacing.ts';
import { requireTerminable } from '../../nodes/safeguards.ts';
import { isHeldByLifecycle, isTerminatingOrGone, terminate } from '../../nodes/terminating.ts';
import { done, nodeOf, waiting } from '../../runtime/step.ts';
import {
  type DepartingNode,
  isMemberOn,
  observeFromOtherNode,
  type ReplacementContext,
  replacementStep,
  requireOthersHealthy,
  setControlPlane,
} from './context.ts';
import { drainNewNode } from './drain-new-node.ts';
import { nodesWithHostsEntry, updateHostsFiles } from './hosts-files.ts';
import { leaveBalancers } from './load-balancer.ts';

/** If replank reaches the API at the departing node's address, returns the address to use instead. */
function movedServerFor(
  { api, instances, run }: ReplacementContext,
  departing: DepartingNode,
  remaining: ControlPlaneNode,
) {
  const host = new URL(api.server).hostname;
  const isPublic = host === instances.get(departing.instanceId)?.publicAddress;
  const to = isPublic
    ? instances.get(remaining.instanceId)?.publicAddress
    : departing.addresses.includes(host) && remaining.addresses?.[0];
  return to ? { from: run.movedServer?.from ?? host, to } : undefined;
}

/**
 * Removes a node from the control plane: redirects its clients, moves etcd's leadership, stops its static pods, and
 * removes its etcd member. Returns a waiting result, which may carry a change to the run, or nothing once the member is
 * gone. The departing node does not have to answer, because it may be dead.
 */
async function removeFromControlPlane(context: ReplacementContext, departing: DepartingNode) {
  const { hosts, cluster } = context;
  const { observer: remaining, etcd } = await observeFromOtherNode(context, departing.instanceId);
  const movedServer = movedServerFor(context, departing, remaining);
  if (movedServer)
    return waiting(`replank is switching to the API server on ${remaining.name}`, undefined, { movedServer });
  if (etcd.members.length === 0) throw new NotYet(`etcd on ${remaining.name} does not answer`);
  // A member that is not listed has already been removed, by an interrupted try or by an operator.
  const member = etcd.members.find(isMemberOn(departing));
  if (!member) return undefined;

  await updateHostsFiles(context, departing, remaining);
  if (member.healthy && (await onlineAmong([departing.instanceId])).has(departing.instanceId)) {
    const successor = etcd.leader === member.id && nextLeaderAfter(member.id, etcd, 'forward');
    if (successor) {
      await hosts.run(departing, 'move-leader', { MEMBER: successor.id }, String(Date.now()));
      throw new NotYet(`${departing.name} is handing etcd's leadership to ${successor.name}`);
    }
    await hosts.run(departing, 'withhold', {
      PKI: cluster.certificatesDir,
      COMPONENTS: KUBERNETES_COMPONENTS.join(' '),
    });
  }
  await hosts.run(remaining, 'remove-member', { MEMBER: member.id }, String(Date.now()));
  return waiting(`etcd has yet to confirm the removal of ${departing.name}`);
}

export const removeOldNode = replacementStep(async (context, upgrade) => {
  const { name, uid, instanceId, kubelet, addresses = [] } = await nodeOf(context);
  const departing = { name, instanceId, addresses };
  if (upgrade?.state !== 'retiring') {
    await requireOthersHealthy(context, departing);
    const [unreachable] = (await nodesWithHostsEntry(context, departing)).unreached;
    if (unreachable) throw new NotYet(`${unreachable.name} would lose the API, since Run Command does not reach it`);
    if (!isTerminatingOrGone(context.instances.get(instanceId), context.group))
      await requireTerminable(context, { name, uid, instanceId }, context.run.position.since);
    // Once this state is saved, the node is removed whatever else fails.
    context.rollout.turns = [
      enterState(upgrade ?? { name, uid, instanceId, kubelet, surge: false, state: 'ready', since: '' }, 'retiring'),
    ];
    context.rollout.proven ||= upgrade?.surge;
    await context.save();
  }
  return (await removeFromControlPlane(context, departing)) ?? done();
});

export const terminateOldNode = replacementStep(async (context, upgrade) => {
  const { api, instances, group, records, rollout } = context;
  if (!upgrade) return done();
  const instance = instances.get(upgrade.instanceId);
  await terminate(context, upgrade.instanceId, upgrade.surge);
  if (instance && instance.state !== 'terminated' && !isHeldByLifecycle(instance, group))
    return waiting(`${instance.id} is terminating`);
  await deleteNode(api, upgrade);
  await removeScaleInProtection(context, upgrade);
  await records.put('node', upgrade.instanceId, { ...(await nodeOf(context)), cordoned: false, outOfService: false });
  await setControlPlane(context, upgrade.instanceId, false);
  rollout.turns = [];
  return done(upgrade.instanceId);
});

/** The etcd member is removed before its instance is terminated, because a dead voting member counts against quorum. */
export const discardNewNode = replacementStep(async (context, upgrade) => {
  const { api, rollout, group } = context;
  if (!upgrade) return done();
  const instance = await instanceToDiscard(context, upgrade);
  const { node: identity, address } = upgrade.replacement ?? {};
  if (instance && address) {
    const node = findNodeByUid(context, identity);
    if (node && upgrade.replacement && !isTerminatingOrGone(instance, group))
      await drainNewNode(context, upgrade.replacement, node);
    const departing = { name: identity?.name ?? instance.id, instanceId: instance.id, addresses: [address] };
    await leaveBalancers(context, instance, address);
    const unfinished = await removeFromControlPlane(context, departing);
    if (unfinished) return unfinished;
    await setControlPlane(context, instance.id, false);
  }
  await terminateReplacement(context, upgrade, instance);
  if (identity) await deleteNode(api, identity);
  rollout.turns = [];
  return done(instance?.id ?? 'no instance was launched');
});
