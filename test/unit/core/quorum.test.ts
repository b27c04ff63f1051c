import { describe, expect, it } from 'vitest';
import { type Member, nextLeaderAfter, whyNotStop } from '../../../core/policy/quorum.ts';

const UP = {};
const DOWN = { healthy: false };
const LEARNER = { learner: true };

/** Members with the ids 1, 2, ... on the nodes cp1, cp2, ... */
const etcd = (...members: Partial<Member>[]) => ({
  members: members.map((member, index) => ({
    id: `${index + 1}`,
    name: `cp${index + 1}`,
    healthy: true,
    learner: false,
    ...member,
  })),
});

describe('in an upgrade, an etcd member', () => {
  it.each([1, 2, 3, 5])('may stop when all %i are healthy', (size) => {
    expect(whyNotStop('1', etcd(...Array(size).fill(UP)), 'forward')).toBeUndefined();
  });

  it.each([
    ['another is down, even with quorum to spare', etcd(UP, UP, UP, UP, DOWN), 'etcd is not healthy on cp5'],
    ['it is down itself', etcd(DOWN, UP, UP), 'etcd is not healthy on cp1'],
    ['one is listed that never started', etcd(UP, UP, UP, { ...DOWN, name: '' }), 'etcd is not healthy on 4'],
    ['it has been removed', etcd({ id: '9' }), 'etcd no longer lists the member 1'],
    ['none answers', etcd(), 'no etcd member answers'],
  ])('may not stop when %s', (_, cluster, reason) => {
    expect(whyNotStop('1', cluster, 'forward')).toBe(reason);
  });
});

describe('in a rollback, an etcd member', () => {
  it.each([
    ['it is down already, quorum or not', etcd(DOWN, DOWN, UP)],
    ['none answers', etcd()],
    ['three of five remain', etcd(UP, UP, UP, UP, DOWN)],
    ['it is the only one', etcd(UP)],
    ['the other of two is healthy', etcd(UP, UP)],
    ['only a learner is down', etcd(UP, UP, UP, { ...DOWN, ...LEARNER })],
  ])('may stop when %s', (_, cluster) => {
    expect(whyNotStop('1', cluster, 'back')).toBeUndefined();
  });

  it.each([
    ['one of three would remain', etcd(UP, UP, DOWN), 'cp3'],
    ['two of four would remain', etcd(UP, UP, UP, DOWN), 'cp4'],
    ['two of five would remain', etcd(UP, UP, UP, DOWN, DOWN), 'cp4, cp5'],
    ['a learner would have to make up the number', etcd(UP, UP, DOWN, LEARNER), 'cp3'],
  ])('may not stop when %s', (_, cluster, names) => {
    expect(whyNotStop('1', cluster, 'back')).toBe(`etcd would lose quorum, since it is not healthy on ${names}`);
  });
});

describe('leadership', () => {
  it('goes to a member that will not be restarted again: the newest in an upgrade, and the oldest in a rollback', () => {
    const cluster = etcd({ version: '3.5.21' }, { version: '3.5.21' }, { version: '3.5.9' }, { version: '3.5.16' });
    expect(nextLeaderAfter('1', cluster, 'forward')?.name).toBe('cp2');
    expect(nextLeaderAfter('1', cluster, 'back')?.name).toBe('cp3');
  });

  it('never goes to the member itself, to a learner or to one that is down', () => {
    expect(nextLeaderAfter('1', etcd(UP, LEARNER, DOWN), 'forward')).toBeUndefined();
  });
});
