/** What the plan says of static pods, which it knows by their whole name and namespace. */
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import { summarizePod } from '../../../lambdas/clients/kubernetes/workloads.ts';
import { hostPathsOn } from '../../../lambdas/nodes/termination-findings.ts';
import { checkReferences, checkStaticPods, checkWorkerRoles } from '../../../lambdas/plan/checks/static-pods.ts';
import { blocker, checking, overridable } from './findings.ts';

const podOf = (name: string, spec: object = {}, namespace = 'kube-system') =>
  stringify({
    kind: 'Pod',
    metadata: { name, namespace },
    spec: { containers: [{ name: 'etcd', image: 'etcd' }], ...spec },
  });

describe('beside the control plane', () => {
  const found = (otherManifests: object, more = {}) =>
    checking(checkStaticPods)({ examined: [{ name: 'cp1', isControlPlane: true, otherManifests, ...more }] });

  it('each copy of its manifests is named', () => {
    const files = {
      '/m/etcd.yaml.bak': podOf('etcd'),
      '/m/old.json': `\uFEFF${podOf('kube-scheduler').replaceAll('\n', '\r\n')}`,
    };
    expect(found(files)).toEqual([overridable('duplicate-manifest:cp1', Object.keys(files), 'Move the file out')]);
  });

  it.each([
    ['whose name only begins alike, and whose container is called etcd', podOf('etcd-events')],
    ['of another namespace', podOf('etcd', {}, 'storage')],
    ['that is not YAML', 'containers: [ name: etcd'],
  ])('a file %s is ignored', (_, text) => expect(found({ '/m/other': text })).toEqual([]));

  it("a kubelet that reads another folder than kubeadm's blocks, but not on a worker", () => {
    expect(found({}, { otherStaticPodPath: '/etc/pods' })).toEqual([
      blocker('shape-unsupported:cp1', '/etc/pods', 'staticPodPath'),
    ]);
    expect(found({}, { otherStaticPodPath: '/etc/pods', isControlPlane: false })).toEqual([]);
  });
});

describe('a static pod that names an API object', () => {
  const found = (spec: object, node = {}, to = 'v1.34.3') =>
    checking(checkReferences)({
      to,
      controlPlane: [],
      kubelets: [{ name: 'w1', kubelet: 'v1.33.4', otherManifests: { '/m/agent': podOf('agent', spec) }, ...node }],
    });

  it.each([
    ['serviceAccountName', { serviceAccountName: 'agent' }],
    ['configMap', { volumes: [{ projected: { sources: [{ configMap: { name: 'a' } }] } }] }],
    ['secretKeyRef', { initContainers: [{ env: [{ valueFrom: { secretKeyRef: { name: 'a' } } }] }] }],
  ])('with %s blocks the way to v1.34', (field, spec) => {
    expect(found(spec)).toEqual([overridable('static-pod-refused:w1/agent', ['/m/agent', field], 'hostPath')]);
    expect([found(spec, {}, 'v1.33.5'), found(spec, { kubelet: 'v1.34.0' }), found(spec, { replaced: true })]).toEqual([
      [],
      [],
      [],
    ]);
  });

  it('is not one with empty fields, or with a volume that is called secret', () => {
    expect(
      found({ serviceAccountName: '', imagePullSecrets: [], volumes: [{ name: 'secret', hostPath: {} }] }),
    ).toEqual([]);
  });

  it("blocks if it is the control plane's own, unless a DaemonSet runs that and its temporary static pod does without", () => {
    const rendered = { 'kube-apiserver': readManifest(podOf('kube-apiserver', { imagePullSecrets: [{ name: 'a' }] })) };
    const own = checking(checkReferences, { to: 'v1.34.3', kubelets: [], controlPlane: [{ name: 'cp1', rendered }] });
    expect(own({ daemonSets: new Map() })).toMatchObject([{ id: 'static-pod-refused:cp1/kube-apiserver' }]);
    expect(own({ daemonSets: new Map([['kube-apiserver', {}]]) })).toEqual([]);
  });
});

it('a worker that runs etcd is not replaced', () => {
  const found = checking(checkWorkerRoles, { mirrorOf: (_: string, component: string) => component === 'etcd' });
  const node = { name: 'w1', needsUpgrade: true };
  expect(found({ nodes: [{ ...node, replaced: true }] })).toEqual([
    blocker('shape-unsupported:w1', 'runs etcd', 'label'),
  ]);
  expect(found({ nodes: [node] })).toEqual([]);
  expect(found({ nodes: [node], mirrorOf: () => ({}) })).toMatchObject([{ id: 'shape-unsupported:w1' }]);
});

it.each([
  ['etcd-events', '/var/lib/data', ['host-path-data:kube-system/etcd-events']],
  ['etcd', '/var/lib/data', []],
  ['kube-vip', '/etc/kubernetes/admin.conf', []],
])('the static pod %s with %s, on a node that is terminated, gives %j', (name, path, expected) => {
  const pod = summarizePod({
    metadata: { name: `${name}-cp1`, namespace: 'kube-system', annotations: { 'kubernetes.io/config.mirror': 'a' } },
    spec: {
      nodeName: 'cp1',
      containers: [{ name: 'etcd', volumeMounts: [{ name: 'data', mountPath: '/data' }] }],
      volumes: [{ name: 'data', hostPath: { path } }],
    },
  });
  expect([...hostPathsOn([{ name: 'cp1' }], [pod])].map(({ id }) => id)).toEqual(expected);
});
