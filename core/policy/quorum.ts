import type { Direction } from '../procedures/steps.ts';
import { minorsBetween } from './version.ts';

export interface Member {
  id: string;
  name: string;
  learner: boolean;
  /** False too for a member that is listed but has never started, or does not answer. */
  healthy: boolean;
  version?: string;
  /** The addresses in its peer URLs. */
  peers?: string[];
  peerUrls?: string[];
  /** The size of its database. */
  bytes?: number;
}

export interface Etcd {
  /** From etcd's own member list. Empty if no member answers. */
  members: Member[];
  leader?: string;
  /** The lowest minor that all members have run. It never falls. */
  clusterVersion?: string;
}

const names = (members: Member[]) => members.map(({ name, id }) => name || id).join(', ');

/**
 * Why a member may not be stopped now, if it may not.
 *
 * Forwards, every member must be healthy. Backwards, a member that is down already may always be changed, and one that
 * is up may if the rest keep quorum. One or two voters lose quorum at any restart, so there the rest need only be healthy.
 */
export function whyNotStop(memberId: string, { members }: Etcd, direction: Direction) {
  const self = members.find(({ id }) => id === memberId);
  const sick = members.filter(({ healthy }) => !healthy);
  if (direction === 'forward') {
    if (!self) return members.length === 0 ? 'no etcd member answers' : `etcd no longer lists the member ${memberId}`;
    return sick.length > 0 ? `etcd is not healthy on ${names(sick)}` : undefined;
  }
  if (!self?.healthy) return undefined;
  const voters = members.filter(({ learner }) => !learner);
  const remaining = voters.filter((member) => member !== self && member.healthy).length;
  const needed = Math.min(Math.floor(voters.length / 2) + 1, voters.length - 1);
  return remaining >= needed ? undefined : `etcd would lose quorum, since it is not healthy on ${names(sick)}`;
}

/** Who should lead instead of this member: the newest healthy voter, which is the least likely to be restarted again. */
export function successorOf(memberId: string, { members }: Etcd, direction: Direction) {
  const candidates = members.filter(({ id, healthy, learner }) => id !== memberId && healthy && !learner);
  const byVersion = candidates.toSorted((a, b) =>
    (a.version ?? '').localeCompare(b.version ?? '', 'en', { numeric: true }),
  );
  return direction === 'forward' ? byVersion.at(-1) : byVersion.at(0);
}

/** Whether the cluster has left this version's minor for good, or will within seconds since every member has. */
export const hasLeft = (version: string, { members, clusterVersion = version }: Etcd) =>
  minorsBetween(version, clusterVersion) > 0 ||
  (members.length > 0 && members.every((member) => member.healthy && minorsBetween(version, member.version ?? '') > 0));
