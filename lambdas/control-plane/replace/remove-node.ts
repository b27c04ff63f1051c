import { KUBERNETES } from '../../../core/kubeadm/components.ts';
import { successorOf } from '../../../core/policy/quorum.ts';
import { NotYet } from '../../../core/run/errors.ts';
import { enter } from '../../../core/run/pool-rollout.ts';
import type { ControlPlaneNode } from '../../../core/run/records.ts';
import { deleteNode } from '../../clients/kubernetes/nodes.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import { giveUp, instanceToDiscard } from '../../nodes/discarding.ts';
import { nodeWith } from '../../nodes/nodes-snapshot.ts';
import { unshield } from '../../nodes/replacing.ts';
import { requireTerminable } from '../../nodes/safeguards.ts';
import { isHeld, isLeaving, terminate } from '../../nodes/terminating.ts';
import { done, nodeOf, waiting } from '../../runtime/step.ts';
import {
  isMemberOn,
  type Leaver,
  requireOthersHealthy,
  type Succession,
  seenBeside,
  setControlPlane,
  succeeding,
} from './context.ts';
import { emptyNewcomer } from './drain-new-node.ts';
import { nodesWithHostsEntry, updateHostsFiles } from './hosts-files.ts';
import { leaveBalancers } from './load-balancer.ts';

/** replank's own way in, if that is by this node's address. */
function movedServerFor({ api, instances, run }: Succession, leaver: Leaver, heir: ControlPlaneNode) {
  const host = new URL(api.server).hostname;
  const isPublic = host === instances.get(leaver.instanceId)?.publicAddress;
  const to = isPublic
    ? instances.get(heir.instanceId)?.publicAddress
    : leaver.addresses.includes(host) && heir.addresses?.[0];
  return to ? { from: run.movedServer?.from ?? host, to } : undefined;
}

/**
 * Takes a node out of the control plane: its clients, its leadership, its API server, and its member. Returns what it
 * waits for, if that has to be stored with the run. It needs nothing of the node itself, which may be dead.
 */
async function takeOut(succession: Succession, leaver: Leaver) {
  const { hosts, cluster } = succession;
  const { asked: heir, etcd } = await seenBeside(succession, leaver.instanceId);
  const movedServer = movedServerFor(succession, leaver, heir);
  if (movedServer) return waiting(`replank turns to ${heir.name}`, undefined, { movedServer });
  if (etcd.members.length === 0) throw new NotYet(`etcd on ${heir.name} does not answer`);
  // One that is not listed has been removed, by a try that was cut off or by a person.
  const member = etcd.members.find(isMemberOn(leaver));
  if (!member) return undefined;

  await updateHostsFiles(succession, leaver, heir);
  if (member.healthy && (await onlineAmong([leaver.instanceId])).has(leaver.instanceId)) {
    const successor = etcd.leader === member.id && successorOf(member.id, etcd, 'forward');
    if (successor) {
      await hosts.run(leaver, 'move-leader', { MEMBER: successor.id }, String(Date.now()));
      throw new NotYet(`${leaver.name} is handing etcd's leadership to ${successor.name}`);
    }
    await hosts.run(leaver, 'withhold', {
      PKI: cluster.certificatesDir,
      COMPONENTS: KUBERNETES.join(' '),
    });
  }
  await hosts.run(heir, 'remove-member', { MEMBER: member.id }, String(Date.now()));
  return waiting(`etcd has yet to be seen without ${leaver.name}`);
}

export const removeMember = succeeding(async (succession, turn) => {
  const { name, uid, instanceId, kubelet, addresses = [] } = await nodeOf(succession);
  const leaver = { name, instanceId, addresses };
  if (turn?.state !== 'retiring') {
    await requireOthersHealthy(succession, leaver);
    const [cutOff] = (await nodesWithHostsEntry(succession, leaver)).unreached;
    if (cutOff) throw new NotYet(`${cutOff.name} would lose the API, since Run Command does not reach it`);
    if (!isLeaving(succession.instances.get(instanceId), succession.group))
      await requireTerminable(succession, { name, uid, instanceId }, succession.run.position.since);
    // From here on the node goes, whatever else fails.
    succession.window.turns = [
      enter(turn ?? { name, uid, instanceId, kubelet, surge: false, state: 'ready', since: '' }, 'retiring'),
    ];
    succession.window.proven ||= turn?.surge;
    await succession.save();
  }
  return (await takeOut(succession, leaver)) ?? done();
});

export const retireMember = succeeding(async (succession, turn) => {
  const { api, instances, group, records, window } = succession;
  if (!turn) return done();
  const instance = instances.get(turn.instanceId);
  await terminate(succession, turn.instanceId, turn.surge);
  if (instance && instance.state !== 'terminated' && !isHeld(instance, group))
    return waiting(`${instance.id} is terminating`);
  await deleteNode(api, turn);
  await unshield(succession, turn);
  await records.put('node', turn.instanceId, { ...(await nodeOf(succession)), cordoned: false, outOfService: false });
  await setControlPlane(succession, turn.instanceId, false);
  window.turns = [];
  return done(turn.instanceId);
});

/** Its member goes before its instance, since a voter that is gone would count against quorum. */
export const discardMember = succeeding(async (succession, turn) => {
  const { api, window, group } = succession;
  if (!turn) return done();
  const instance = await instanceToDiscard(succession, turn);
  const { node: identity, address } = turn.replacement ?? {};
  if (instance && address) {
    const node = nodeWith(succession, identity);
    if (node && turn.replacement && !isLeaving(instance, group))
      await emptyNewcomer(succession, turn.replacement, node);
    const leaver = { name: identity?.name ?? instance.id, instanceId: instance.id, addresses: [address] };
    await leaveBalancers(succession, instance, address);
    const unfinished = await takeOut(succession, leaver);
    if (unfinished) return unfinished;
    await setControlPlane(succession, instance.id, false);
  }
  await giveUp(succession, turn, instance);
  if (identity) await deleteNode(api, identity);
  window.turns = [];
  return done(instance?.id ?? 'none was launched');
});
