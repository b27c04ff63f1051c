import type { Direction } from '../procedures/steps.ts';
import { minorsBetween } from './version.ts';

export interface Member {
  id: string;
  name: string;
  learner: boolean;
  /** Also false for a member that is listed but has never started, or does not answer. */
  healthy: boolean;
  version?: string;
  peers?: string[];
  peerUrls?: string[];
  bytes?: number;
}

export interface Etcd {
  /** From etcd's own member list. Empty if no member answers. */
  members: Member[];
  leader?: string;
  /** The lowest minor that all members have run. The cluster version never falls. */
  clusterVersion?: string;
}

const names = (members: Member[]) => members.map(({ name, id }) => name || id).join(', ');

/**
 * Why an etcd member may not be stopped now, or undefined if it may.
 *
 * In an upgrade, every member must be healthy. In a rollback, a member that is already down may always be changed, and
 * a healthy member may if the others keep quorum. One or two voters lose quorum at any restart, so in that case the
 * others only have to be healthy.
 */
export function whyNotStop(memberId: string, { members }: Etcd, direction: Direction) {
  const self = members.find(({ id }) => id === memberId);
  const unhealthy = members.filter(({ healthy }) => !healthy);
  if (direction === 'forward') {
    if (!self) return members.length === 0 ? 'no etcd member answers' : `etcd no longer lists the member ${memberId}`;
    return unhealthy.length > 0 ? `etcd is not healthy on ${names(unhealthy)}` : undefined;
  }
  if (!self?.healthy) return undefined;
  const voters = members.filter(({ learner }) => !learner);
  const remaining = voters.filter((member) => member !== self && member.healthy).length;
  const needed = Math.min(Math.floor(voters.length / 2) + 1, voters.length - 1);
  return remaining >= needed ? undefined : `etcd would lose quorum, since it is not healthy on ${names(unhealthy)}`;
}

/**
 * The healthy voter that is least likely to restart again: the newest in an upgrade, the oldest in a rollback. Among equals, an
 * upgrade takes the last that is listed, and a rollback the first.
 */
export function nextLeaderAfter(memberId: string, { members }: Etcd, direction: Direction) {
  const candidates = members.filter(({ id, healthy, learner }) => id !== memberId && healthy && !learner);
  const byVersion = candidates.toSorted((a, b) =>
    (a.version ?? '').localeCompare(b.version ?? '', 'en', { numeric: true }),
  );
  return direction === 'forward' ? byVersion.at(-1) : byVersion.at(0);
}

/** Whether etcd's cluster version is past this version's minor, or soon will be because every member is. */
export const isPastMinor = (version: string, { members, clusterVersion = version }: Etcd) =>
  minorsBetween(version, clusterVersion) > 0 ||
  (members.length > 0 && members.every((member) => member.healthy && minorsBetween(version, member.version ?? '') > 0));

/** The nodes in their order, but with the node of etcd's leader last. */
export const followersFirst = <Node>(nodes: Node[], isLeader: (node: Node) => boolean) =>
  nodes.toSorted((a, b) => Number(isLeader(a)) - Number(isLeader(b)));
