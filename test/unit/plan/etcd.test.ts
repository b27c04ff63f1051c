/** What the plan says of etcd's members, its room and its next version. */
import { describe, expect, it } from 'vitest';
import { checkEtcdMembers } from '../../../lambdas/plan/checks/etcd-members.ts';
import { checkEtcdPath } from '../../../lambdas/plan/checks/etcd-path.ts';
import { checkEtcdSpace } from '../../../lambdas/plan/checks/etcd-space.ts';
import { checkEtcdTls } from '../../../lambdas/plan/checks/etcd-tls.ts';
import { checkExternalEtcd } from '../../../lambdas/plan/checks/external-etcd.ts';
import { blocker, checking, etcdManifest, overridable, warning } from './findings.ts';

const MEMBER = { id: '1', name: 'cp1', healthy: true, learner: false, version: '3.5.21' };
const CP1 = { name: 'cp1', etcdUrl: 'https://10.0.0.1:2379', member: MEMBER, live: { etcd: etcdManifest() }, next: {} };

describe('an etcd member', () => {
  const found = checking(checkEtcdMembers, { controlPlane: [CP1], dead: [], etcd: { members: [MEMBER] } });
  /** etcd lists an id in decimal and etcdctl takes it in hex. This one is too large for a JavaScript number. */
  const [id, HEX] = ['10276657743932975437', '8e9e05c52164694d'];
  const withSecond = (more: object) => ({ etcd: { members: [MEMBER, { ...MEMBER, id, name: 'cp2', ...more }] } });

  it('is fine if it is a healthy voter on a control-plane node', () => {
    expect(found()).toEqual([]);
  });

  it.each([
    ['fails its health check', { ...MEMBER, healthy: false }],
    ['does not answer', undefined],
  ])('blocks if it %s, and is not taken for one without a node', (_, member) => {
    expect(found({ controlPlane: [{ ...CP1, member }] })).toEqual([
      blocker('etcd-member-unhealthy:cp1', 'at https://10.0.0.1:2379', 'Repair'),
    ]);
  });

  it('blocks if no node runs it, with the command that removes it', () => {
    expect(found(withSecond({}))).toEqual([
      blocker('etcd-member-without-node:cp2', ['no control-plane node', 'quorum'], `\`etcdctl member remove ${HEX}\``),
    ]);
  });

  it('goes by its id if it has never started, and so has no name', () => {
    expect(found(withSecond({ name: '' })).map((each) => each.id)).toEqual([`etcd-member-without-node:${HEX}`]);
  });

  it('may belong to a dead node that the run is to replace', () => {
    expect(found({ ...withSecond({}), dead: [{ name: 'cp2' }] })).toEqual([]);
  });

  it('blocks once if it is a learner, whether or not its Node has registered', () => {
    const learner = { id, learner: true, healthy: false };
    const expected = [
      blocker('etcd-learner:cp2', 'is a learner', [`etcdctl member promote ${HEX}`, `etcdctl member remove ${HEX}`]),
    ];
    expect(found(withSecond(learner))).toEqual(expected);
    expect(found({ ...withSecond(learner), controlPlane: [CP1, { ...CP1, name: 'cp2', member: learner }] })).toEqual(
      expected,
    );
  });
});

it('an external etcd blocks if one of its servers is not healthy, and only that one is named', () => {
  const found = (healthy: boolean) => {
    const externalEtcd = [
      { url: 'https://etcd1:2379', healthy: true, hasGateway: true },
      { url: 'https://etcd2:2379', healthy, hasGateway: true },
    ];
    return checking(checkExternalEtcd)({ controlPlane: [{ name: 'cp1', externalEtcd }], laterHops: [] });
  };
  expect(found(false)).toEqual([blocker('etcd-member-unhealthy:cp1', 'not healthy at https://etcd2:2379.', 'Repair')]);
  expect(found(true)).toEqual([]);
});

describe("etcd's database", () => {
  const MIB = 1024 ** 2;
  const found = (mebibytes: number, quota?: number, alarms: string[] = []) => {
    const etcd = etcdManifest(undefined, quota === undefined ? [] : [`--quota-backend-bytes=${quota}`]);
    const controlPlane = [{ ...CP1, live: { etcd }, member: { bytes: mebibytes * MIB } }];
    return checking(checkEtcdSpace)({ controlPlane, etcd: { alarms } });
  };
  const MAKE_ROOM = ['defragment', '--quota-backend-bytes'];

  it('is fine below 80% of its quota', () => {
    expect(found(799, 1000 * MIB)).toEqual([]);
  });

  it.each([800, 949])('gets a warning at %i MiB of 1,000', (size) => {
    expect(found(size, 1000 * MIB)).toEqual([
      warning('etcd-nearing-quota:cp1', `${size} MiB of its quota of 1,000 MiB`, MAKE_ROOM),
    ]);
  });

  it('blocks from 95% of its quota on', () => {
    expect(found(950, 1000 * MIB)).toEqual([
      overridable('etcd-quota:cp1', '950 MiB of its quota of 1,000 MiB', MAKE_ROOM),
    ]);
  });

  it.each([
    ['is not set', undefined],
    ['is 0', 0],
  ])("is held to etcd's own 2 GiB if the quota %s", (_, quota) => {
    expect(found(2000, quota)).toEqual([
      overridable('etcd-quota:cp1', '2,000 MiB of its quota of 2,048 MiB', MAKE_ROOM),
    ]);
  });

  it('may have any size if the quota is switched off', () => {
    expect(found(9000, -1)).toEqual([]);
  });

  it.each([
    ['NOSPACE', 'defragment'],
    ['CORRUPT', 'member that differs'],
  ])('blocks under the alarm %s, with the remedy for that alarm', (alarm, remedy) => {
    expect(found(100, undefined, [alarm])).toEqual([
      blocker(`etcd-alarm:${alarm}`, [alarm, 'no writes'], [remedy, 'etcdctl alarm disarm']),
    ]);
  });
});

describe("etcd's next version", () => {
  const found = checking(checkEtcdPath, { controlPlane: [CP1], laterHops: [], pathVersions: [] });
  const moving = (from: string, to: string) => [
    { ...CP1, live: { etcd: etcdManifest(from) }, next: { etcd: etcdManifest(to) } },
  ];

  it('blocks if the tag that is named is older than what runs, even by a patch', () => {
    expect(found({ pathVersions: [{ namedTag: '3.5.20-0' }] })).toEqual([
      blocker('etcd-downgrade:cp1', '3.5.20-0 is older than the 3.5.21', 'Name 3.5.21 or a later tag'),
    ]);
    expect(found({ pathVersions: [{ namedTag: '3.5.21-0' }] })).toEqual([]);
  });

  it.each([
    ['the first hop', 'controlPlane'],
    ['a later hop', 'laterHops'],
  ])('blocks if %s would skip a minor', (_, hop) => {
    expect(found({ [hop]: moving('3.5.21-0', '3.7.0-0') })).toEqual([
      blocker('etcd-skipped-minor:cp1', 'from 3.5.21-0 to 3.7.0-0', 'the next minor'),
    ]);
    expect(found({ [hop]: moving('3.5.21-0', '3.6.5-0') })).toEqual([]);
  });

  it("is measured from what the member reports if the image's tag holds no version", () => {
    expect(found({ controlPlane: moving('stable', '3.7.0-0') })).toEqual([
      blocker('etcd-skipped-minor:cp1', 'from 3.5.21 to 3.7.0-0', 'the next minor'),
    ]);
  });
});

it.each(['serverCertSANs', 'peerCertSANs'])(
  "a URL among etcd's %s gets a warning, and names and addresses get none",
  (list) => {
    const found = (...names: string[]) =>
      checking(checkEtcdTls)({ controlPlane: [CP1], kubeadm: { etcd: { local: { [list]: names } } } });
    expect(found('etcd.example.com', 'https://etcd')).toEqual([
      warning('etcd-san-unusable:https://etcd', [`etcd.local.${list}`, 'leaves it out'], 'kubeadm-config'),
    ]);
    expect(found('etcd.example.com', '*.example.com', '10.0.0.1', 'fd00::1')).toEqual([]);
  },
);
