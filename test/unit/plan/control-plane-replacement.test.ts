/** What the plan says of a control plane whose nodes are to be replaced. */
import { expect, it } from 'vitest';
import { checkControlPlaneReplacements } from '../../../lambdas/plan/checks/control-plane-replacements.ts';
import { worker } from '../core/clusters.ts';
import { blocker, checking, overridable, settingsWith } from './findings.ts';

const IN_PLACE = '"controlPlane.strategy" to in-place';

const signedBy = (authority: object) => ({ credentials: { 'kube-apiserver': [{ authority }] } });
const instanceOf = (n: number) => ({
  group: 'masters',
  addresses: [`10.0.0.${n}`, `fd00::${n}`],
  publicAddress: `203.0.113.${n}`,
  dnsNames: [`ip-10-0-0-${n}.ec2.internal`],
});
const node = (n: number, more = {}) => ({
  ...worker(`cp${n}`),
  host: { name: `cp${n}` },
  addresses: [`10.0.0.${n}`],
  instance: instanceOf(n),
  needsUpgrade: true,
  next: {},
  patches: [],
  certificates: signedBy({ hasKey: true }),
  ...more,
});
const withThird = (more: object) => ({ controlPlane: [node(1), node(2), node(3, more)] });
const surging = (maxSurge: number) =>
  settingsWith({ controlPlane: { strategy: 'replace', instanceRole: 'node', maxSurge } });

const found = checking(checkControlPlaneReplacements, {
  ...withThird({}),
  replacesControlPlane: true,
  hop: { kind: 'version' },
  settings: surging(1),
  dead: [],
  sources: [],
  kubelets: [],
  kubeadm: { controlPlaneEndpoint: 'api.example.com:6443' },
  server: 'https://api.example.com:6443',
  apiTargetGroups: ['api'],
});

it('three nodes of a group behind a load balancer can be replaced, with a surge or without', () => {
  expect(found()).toEqual([]);
  expect(found({ settings: surging(0) })).toEqual([]);
});

it.each(['203.0.113.2:6443', '[fd00::3]:6443', 'fd00::3', 'cp2:6443', 'IP-10-0-0-1.ec2.internal'])(
  'the endpoint %s is a node that would be terminated',
  (controlPlaneEndpoint) =>
    expect(found({ kubeadm: { controlPlaneEndpoint } })).toEqual([
      blocker('endpoint-is-a-node:production', 'a node that would be terminated', IN_PLACE),
    ]),
);

it('two nodes can be replaced only with a surge', () => {
  const controlPlane = [node(1), node(2)];
  expect(found({ controlPlane, settings: surging(0) })).toEqual([
    blocker('surge-needed:production', 'fewer than three control-plane nodes', [
      '"controlPlane.maxSurge" to 1',
      IN_PLACE,
    ]),
  ]);
  expect(found({ controlPlane })).toEqual([]);
});

it('two nodes need no surge if their group has capacity for a third', () => {
  const sources = [{ name: 'control-plane/masters', groupName: 'masters', group: { desired: 3 } }];
  expect(found({ controlPlane: [node(1), node(2)], settings: surging(0), sources })).toEqual([]);
});

it.each([
  ['is missing', undefined],
  ["is a node's address", '10.0.0.2'],
  ["is a node's address with a port", '10.0.0.2:6443'],
])('a controlPlaneEndpoint that %s blocks a replacement, but not an upgrade in place', (_, controlPlaneEndpoint) => {
  const kubeadm = { controlPlaneEndpoint };
  expect(found({ kubeadm })).toEqual([
    blocker('endpoint-is-a-node:production', 'controlPlaneEndpoint', ['load balancer', IN_PLACE]),
  ]);
  expect(found({ kubeadm, replacesControlPlane: false })).toEqual([]);
});

it.each(['10.0.0.2', '203.0.113.2'])(
  "a relay to a node's own address %s blocks, and one to a name does not",
  (address) => {
    const settings = { ...surging(1), relay: {} };
    expect(found({ settings, server: `https://${address}:6443` })).toEqual([
      blocker(`endpoint-is-a-node:${address}`, ["relay's endpoint", 'deploy time'], ['load balancer', IN_PLACE]),
    ]);
    expect(found({ settings })).toEqual([]);
  },
);

it("a kubeconfig with a name and no known target group blocks, and one with a node's address does not", () => {
  expect(found({ apiTargetGroups: [] })).toEqual([
    overridable('endpoint-may-not-follow:api.example.com', ['no target group', 'new nodes'], 'Name the target groups'),
  ]);
  expect(found({ apiTargetGroups: [], server: 'https://10.0.0.1:6443' })).toEqual([]);
});

it('a node in no Auto Scaling group blocks', () => {
  expect(found(withThird({ instance: { ...instanceOf(3), group: undefined } }))).toEqual([
    blocker('control-plane-without-group:cp3', 'no Auto Scaling group', ['Attach its instance', IN_PLACE]),
  ]);
});

const patches = [{ name: 'zz-replank.yaml', text: '' }];

it.each([
  ['a manifest', withThird({ patches })],
  ["the kubelet's configuration", { kubelets: [{ uid: 'uid-cp3', patches }] }],
])('an edit to %s that would be kept as a patch on the old node blocks', (_, facts) => {
  expect(found(facts)).toEqual([
    blocker('edit-cannot-be-kept:cp3', ['patch on cp3', 'replaced'], ['AMI or the user data', IN_PLACE]),
  ]);
});

it("a patch for a worker's kubelet is no obstacle", () => {
  expect(found({ kubelets: [{ uid: 'uid-w1', patches }] })).toEqual([]);
});

it("a node without a CA's key blocks, since its replacement could get no certificates", () => {
  expect(found(withThird({ certificates: signedBy({ hasKey: false }) }))).toEqual([
    blocker('certificate-cannot-be-issued:cp3', ['key is missing', 'new node'], ['Put the key back', IN_PLACE]),
  ]);
});

it('a dead node blocks until somebody says that it is dead for good, and still counts as one of three', () => {
  expect(found({ controlPlane: [node(1), node(2)], dead: [node(3)], settings: surging(0) })).toEqual([
    overridable('control-plane-node-dead:cp3', ['not Ready', 'terminated, undrained'], 'dead for good'),
  ]);
});
