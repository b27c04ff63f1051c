/** What the plan says of the control plane's health, its load balancer and its shape. */
import { describe, expect, it } from 'vitest';
import { checkApiDowntime } from '../../../lambdas/plan/checks/api-downtime.ts';
import { checkBalancer } from '../../../lambdas/plan/checks/balancer.ts';
import { checkAdminConf, checkControlPlane } from '../../../lambdas/plan/checks/control-plane.ts';
import { checkSelfHosted } from '../../../lambdas/plan/checks/self-hosted.ts';
import { checkShape } from '../../../lambdas/plan/checks/shape.ts';
import { blocker, checking, manifest, overridable, warning } from './findings.ts';

describe('a static pod of the control plane', () => {
  const live = { 'kube-apiserver': manifest() };
  const CP1 = { name: 'cp1', live, healthy: { 'kube-apiserver': true } };
  const found = checking(checkControlPlane, {
    controlPlane: [CP1],
    daemonSets: new Map(),
    mirrorOf: () => ({ image: live['kube-apiserver'].image }),
  });

  it('is fine if it is healthy and is mirrored', () => {
    expect(found()).toEqual([]);
  });

  it('blocks if it fails its health check', () => {
    expect(found({ controlPlane: [{ ...CP1, healthy: { 'kube-apiserver': false } }] })).toEqual([
      blocker('component-unhealthy:cp1/kube-apiserver', ['kube-apiserver', 'health check'], 'Repair'),
    ]);
  });

  it.each([
    ['is missing', undefined],
    ['has another image', { image: 'registry.k8s.io/kube-apiserver:v1.33.3' }],
  ])('blocks if its mirror pod %s', (_, mirror) => {
    expect(found({ mirrorOf: () => mirror })).toEqual([
      blocker('mirror-pod-stale:cp1/kube-apiserver', 'kube-apiserver has no mirror pod', [
        'Restart the kubelet',
        'webhook',
      ]),
    ]);
  });

  it('needs no mirror pod once a DaemonSet has taken its place', () => {
    expect(found({ mirrorOf: () => undefined, daemonSets: new Map([['kube-apiserver', {}]]) })).toEqual([]);
  });
});

it('a node whose admin.conf is no cluster-admin blocks, with the command that restores the binding', () => {
  const found = (isAdminForbidden: boolean) =>
    checking(checkAdminConf)({ controlPlane: [{ name: 'cp1', isAdminForbidden }] });
  expect(found(true)).toEqual([
    overridable(
      'admin-conf-forbidden:cp1',
      ['/etc/kubernetes/admin.conf', 'cluster-admin'],
      [
        'kubectl create clusterrolebinding',
        '--clusterrole=cluster-admin --group=kubeadm:cluster-admins',
        'super-admin.conf',
      ],
    ),
  ]);
  expect(found(false)).toEqual([]);
});

describe("the API's load balancer", () => {
  const controlPlane = [1, 2].map((n) => ({ name: `cp${n}`, instance: { id: `i-${n}`, addresses: [`10.0.0.${n}`] } }));
  const target = (id: string, state = 'healthy', group = 'api') => ({ id, state, group });
  const found = checking(checkBalancer, { controlPlane, apiTargetGroups: ['api'] });

  it('is fine if each API server is a healthy target, by its instance or by its address', () => {
    expect(found({ targets: [target('i-1'), target('10.0.0.2')] })).toEqual([]);
  });

  it.each([
    ['unhealthy', [target('i-2', 'unhealthy')]],
    ['draining', [target('i-2', 'draining')]],
    ['not registered', [target('i-2', 'healthy', 'ingress')]],
  ])('blocks if an API server is %s', (state, second) => {
    expect(found({ targets: [target('i-1'), ...second] })).toEqual([
      blocker('target-unhealthy:cp2', `${state} in api`, 'healthy target'),
    ]);
  });

  it('gets a warning if no target group is known, unless there is only one API server', () => {
    const none = { apiTargetGroups: [], targets: [] };
    expect(found(none)).toEqual([
      warning('no-target-groups:production', ['No target group', 'API server that is stopping'], '"targetGroups"'),
    ]);
    expect(found({ ...none, controlPlane: controlPlane.slice(0, 1) })).toEqual([]);
  });
});

describe('downtime of the API', () => {
  const nodes = (count: number, more: object) => ({
    controlPlane: Array.from({ length: count }, () => ({ needsUpgrade: false, next: {}, ...more })),
  });
  const changing = (component: string) => ({ next: { [component]: manifest() } });
  const found = checking(checkApiDowntime, {
    kubeadm: { etcd: {} },
    hop: { kind: 'version' },
    replacesControlPlane: false,
  });

  it.each([
    ['the only API server changes', nodes(1, changing('kube-apiserver'))],
    ["the only control-plane node's kubelet changes", nodes(1, { needsUpgrade: true })],
    ['etcd changes on two nodes', nodes(2, changing('etcd'))],
    [
      'etcd moves by itself on a single node that is replaced later',
      { ...nodes(1, changing('etcd')), replacesControlPlane: true, hop: { kind: 'etcd' } },
    ],
  ])('is announced if %s', (_, facts) => {
    expect(found(facts)).toEqual([
      warning('api-downtime:production', ['fewer than three', 'API is down', 'Workloads keep running'], 'quiet time'),
    ]);
  });

  it.each([
    ['there are three nodes', nodes(3, { needsUpgrade: true, ...changing('etcd') })],
    [
      'two API servers restart in turn with an external etcd',
      { ...nodes(2, { needsUpgrade: true }), kubeadm: { etcd: { external: {} } } },
    ],
    ['only the scheduler changes', nodes(1, changing('kube-scheduler'))],
    ['the only node is replaced', { ...nodes(1, { needsUpgrade: true }), replacesControlPlane: true }],
  ])('is not announced if %s', (_, facts) => expect(found(facts)).toEqual([]));
});

describe('a self-hosted API server', () => {
  const NAME = 'self-hosted-kube-apiserver';
  const node = (name: string, pod = manifest()) => ({
    name,
    live: { 'kube-apiserver': pod },
    rendered: { 'kube-apiserver': pod },
  });
  const set = (state: object) => ({ daemonSets: new Map([['kube-apiserver', state]]) });
  const found = checking(checkSelfHosted, { controlPlane: [node('cp1'), node('cp2')], ...set({ wanted: 2 }) });

  it('is fine if its DaemonSet is fully rolled out, and kubeadm renders the same pod on every node', () => {
    expect(found()).toEqual([]);
  });

  it.each([
    ['leaves a node out', { wanted: 1 }, 'for 2 control-plane nodes'],
    ['is in the middle of a rollout', { wanted: 2, unfinished: 'It has 1 of 2 pods updated' }, '1 of 2 pods updated'],
  ])('blocks if its DaemonSet %s', (_, state, message) => {
    expect(found(set(state))).toEqual([blocker(`component-unhealthy:${NAME}`, message, 'let its rollout finish')]);
  });

  it('blocks if kubeadm renders another pod on one node', () => {
    const controlPlane = [node('cp1'), node('cp2'), node('cp3', manifest(['--v=4']))];
    expect(found({ controlPlane, ...set({ wanted: 3 }) })).toEqual([
      blocker(`self-hosted-pods-differ:${NAME}`, 'on cp3 than on cp1', 'the same patches'),
    ]);
  });

  it('gets a warning if its certificates come from a Secret, and none if they are on the node', () => {
    const from = (source: object) => {
      const pod = manifest([], {}, { volumes: [{ name: 'k8s-certs', ...source }] });
      return found({ controlPlane: [node('cp1', pod), node('cp2', pod)] });
    };
    expect(from({ secret: { secretName: 'apiserver' } })).toEqual([
      warning(
        `certificates-in-secrets:${NAME}`,
        ['k8s-certs', 'neither reads nor renews'],
        'Renew those certificates yourself',
      ),
    ]);
    expect(from({ hostPath: { path: '/etc/kubernetes/pki' } })).toEqual([]);
  });
});

describe("the control plane's shape", () => {
  const found = checking(checkShape, { controlPlane: [], etcd: { members: [] } });
  const EXTERNAL = { etcd: undefined };
  const SELF_HOSTED = { isSelfHosted: true };
  const PLAIN = { movesToTls: true };
  const REPLACED = { replacesControlPlane: true };
  const IN_PLACE = '"controlPlane.strategy" to in-place';
  const asking = (configuration: object) => ({ intent: { configuration } });

  it.each([
    ['replaced nodes with an external etcd', REPLACED, EXTERNAL, 'with external etcd', IN_PLACE],
    ['replaced nodes with self-hosting', REPLACED, SELF_HOSTED, 'with self-hosted components', IN_PLACE],
    ['replaced nodes with etcd in plain HTTP', REPLACED, PLAIN, 'with etcd in plain HTTP', IN_PLACE],
    ['self-hosting with etcd in plain HTTP', SELF_HOSTED, PLAIN, 'DaemonSet cannot be switched to TLS', 'TLS by hand'],
    [
      'self-hosting with new names in the certificate',
      SELF_HOSTED,
      asking({ apiServer: { certSANs: ['api.example.com'] } }),
      "self-hosted API server's certificate",
      'leave certSANs out',
    ],
    [
      'an external etcd with an image tag',
      EXTERNAL,
      { intent: { etcdImageTag: '3.6.5-0' } },
      'etcd, which is external',
      'Leave the etcd settings out',
    ],
    [
      'an external etcd with new flags',
      EXTERNAL,
      asking({ etcd: { extraArgs: { 'log-level': 'warn' } } }),
      'etcd, which is external',
      'Leave the etcd settings out',
    ],
  ])('rules out %s, though either alone is fine', (_, one, other, message, remedy) => {
    expect(found({ ...one, ...other })).toEqual([blocker('shape-unsupported:production', message, remedy)]);
    expect([found(one), found(other)]).toEqual([[], []]);
  });
});

it('etcd members that serve HTTP only on loopback block, unless there is just one', () => {
  const member = { etcdUrl: 'https://127.0.0.1:2378' };
  const found = checking(checkShape, { etcd: {} });
  expect(found({ controlPlane: [member] })).toEqual([]);
  expect(found({ controlPlane: [member, member] })).toEqual([
    blocker('shape-unsupported:production', member.etcdUrl, '--listen-client-http-urls'),
  ]);
});
