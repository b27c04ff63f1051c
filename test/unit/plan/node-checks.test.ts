/** What the plan makes of a node that is not set up as kubeadm's own documentation has it. */
import { describe, expect, it } from 'vitest';
import { documentContent } from '../../../cdk/documents.ts';
import type { Finding } from '../../../core/api/findings.ts';
import { kubeletSettingsOf } from '../../../core/kubeadm/edits.ts';
import { effectiveSettings } from '../../../core/kubeadm/kubelet-configuration.ts';
import { otherManagerOf } from '../../../lambdas/clients/kubernetes/addons.ts';
import { etcdIdentityOf } from '../../../lambdas/control-plane/membership.ts';
import { checkManifestSizes, MOST_MANIFEST_BYTES } from '../../../lambdas/plan/checks/control-plane.ts';
import { checkEtcdRestore } from '../../../lambdas/plan/checks/etcd-restore.ts';
import { checkFileSystems } from '../../../lambdas/plan/checks/file-systems.ts';
import { checkHosts } from '../../../lambdas/plan/checks/hosts.ts';
import {
  checkBinarySource,
  checkCgroups,
  checkCriO,
  checkKubeletPrograms,
  checkRuntimes,
  checkSeLinux,
} from '../../../lambdas/plan/checks/kubelets.ts';
import { etcdManifest } from './findings.ts';

const ids = (check: (facts: never) => Iterable<Finding>, facts: object) =>
  [...check(facts as never)].map(({ id }) => id);

const nodeWith = (flags: string, configurations = {}) => ({
  name: 'w1',
  units: { '/lib/kubelet.service': `ExecStart=/usr/bin/kubelet ${flags}` },
  environments: {},
  configurations,
});

describe("a kubelet's settings", () => {
  const FILES = {
    '/etc/own.yaml': 'featureGates: { A: true, B: true }',
    '/etc/d/20.conf': 'featureGates: { B: false }',
    '/etc/d/10.conf': '{"featureGates": {"B": true, "C": true}}',
    '/etc/d2/unused.conf': 'maxPods: 1',
  };
  const settingsWith = (flags: string, files: object = FILES) =>
    effectiveSettings(nodeWith(flags, files), kubeletSettingsOf('maxPods: 9')).map(
      ({ name, value, file }) => `${name}=${value} ${file}`,
    );

  it("are kubeadm's if it reads kubeadm's file", () => {
    expect(settingsWith('--config=/var/lib/kubelet/config.yaml')).toEqual(['maxPods=9 the kubelet-config ConfigMap']);
  });

  it('come from a file of its own, and then from its drop-ins in order', () => {
    expect(settingsWith('--config /etc/own.yaml --config-dir=/etc/d')).toEqual([
      'featureGates.A=true /etc/own.yaml',
      'featureGates.B=false /etc/d/20.conf',
      'featureGates.C=true /etc/d/10.conf',
    ]);
  });

  it('take the last of a key that is repeated', () => {
    const files = { '/etc/own.yaml': 'maxPods: 1\nmaxPods: 2\n' };
    expect(settingsWith('--config=/etc/own.yaml', files)).toEqual(['maxPods=2 /etc/own.yaml']);
  });

  it('cannot be had from a file that is not YAML, which the error names', () => {
    expect(() => settingsWith('--config=/etc/own.yaml', { '/etc/own.yaml': 'a: [' })).toThrow('/etc/own.yaml on w1');
  });
});

it.each([
  ['v1.35.0', false, '', '', ['cgroup-v1:w1']],
  ['v1.35.0', false, 'failCgroupV1: false\n', '', []],
  ['v1.35.0', false, '', '--fail-cgroupv1=false', []],
  ['v1.35.0', false, 'failCgroupV1: false\n', '--fail-cgroupv1', ['cgroup-v1:w1']],
  ['v1.35.0', true, '', '', []],
  ['v1.34.3', false, '', '', []],
])('%s with cgroup v2 %s, the configuration %j and the flags %j gives %j', (to, cgroupV2, text, flags, expected) => {
  const kubelets = [{ ...nodeWith(flags), cgroupV2, settings: kubeletSettingsOf(text) }];
  expect(ids(checkCgroups, { to, kubelets })).toEqual(expected);
});

it.each([
  ['v1.35.0', 'containerd://1.7.24', false, []],
  ['v1.36.0', 'containerd://1.7.24', false, ['container-runtime-old:containerd-1.7.24']],
  ['v1.38.0', 'containerd://1.7.24', false, ['container-runtime-too-old:containerd-1.7.24']],
  ['v1.38.0', 'containerd://1.7.24', true, []],
  ['v1.38.0', 'containerd://2.2.0', false, []],
  ['v1.38.0', 'cri-o://1.35.0', false, []],
])('%s with %s on a node that is replaced: %s, gives %j', (to, runtime, replaced, expected) => {
  expect(ids(checkRuntimes, { to, nodes: [{ name: 'w1', needsUpgrade: true, replaced, runtime }] })).toEqual(expected);
});

it.each([
  [{ readOnlyKubeletFiles: '/usr/bin/kubelet' }, ['cannot-upgrade-in-place:cp1']],
  [{ readOnlyKubeletFiles: '/usr/bin/kubelet', replaced: true }, []],
  [{ readOnlyKubeletFiles: '/usr/bin/kubelet', needsUpgrade: false }, []],
  [{ readOnlyFolders: '/etc/kubernetes/pki', needsUpgrade: false }, ['read-only-file-system:cp1']],
  [{ canRunBinaries: false }, ['noexec-file-system:cp1']],
  [{ canRunBinaries: false, packaged: true }, []],
  [{ canRunBinaries: false, packaged: true, isControlPlane: true }, ['noexec-file-system:cp1']],
])('a node with %j gives %j', (node, expected) => {
  expect(
    ids(checkFileSystems, { examined: [{ name: 'cp1', needsUpgrade: true, canRunBinaries: true, ...node }] }),
  ).toEqual(expected);
});

it.each([
  [{ manifestBytes: { etcd: MOST_MANIFEST_BYTES } }, []],
  [{ manifestBytes: { etcd: MOST_MANIFEST_BYTES + 1 } }, ['manifest-too-large:cp1/etcd']],
])('a control-plane node with %j gives %j', (node, expected) => {
  expect(ids(checkManifestSizes, { controlPlane: [{ name: 'cp1', ...node }] })).toEqual(expected);
});

it('the largest manifest fits in one command, in base64 both before and after it is encrypted', () => {
  const document = JSON.stringify(documentContent('store-merged-manifest', [])).length;
  const OTHER_PARAMETERS = 1024;
  expect(document + OTHER_PARAMETERS + MOST_MANIFEST_BYTES * (4 / 3) ** 2).toBeLessThan(64 * 1024);
});

it.each([
  [{ labels: { 'k8s-app': 'kube-dns', team: 'a' } }, {}, undefined],
  [{ annotations: { 'meta.helm.sh/release-name': 'dns' } }, {}, 'it has meta.helm.sh/release-name: dns'],
  [
    { labels: { 'addonmanager.kubernetes.io/mode': 'Reconcile' } },
    {},
    'it has addonmanager.kubernetes.io/mode: Reconcile',
  ],
  [{ ownerReferences: [{ kind: 'DNS', name: 'default' }] }, {}, 'it is owned by the DNS default'],
  [{}, { app: 'dns' }, "its selector is not kubeadm's"],
])('CoreDNS with the metadata %j and %j more in its selector has another manager: %s', (metadata, more, expected) => {
  const spec = { selector: { matchLabels: { 'k8s-app': 'kube-dns', ...more } } };
  expect(otherManagerOf('coredns', { metadata, spec } as never)).toBe(expected);
});

it('the cgroups of a node that is replaced say nothing of its replacement', () => {
  const kubelets = [{ ...nodeWith(''), cgroupV2: false, replaced: true, settings: [] }];
  expect(ids(checkCgroups, { to: 'v1.35.0', kubelets })).toEqual([]);
});

it.each([
  ['v1.36.5', 'v1.37.0', true, ['selinux-mount:prod']],
  ['v1.36.5', 'v1.37.0', false, []],
  ['v1.35.0', 'v1.36.5', true, []],
  ['v1.37.0', 'v1.37.2', true, []],
])('a kubelet that goes from %s to %s, with SELinux: %s, gives %j', (kubelet, to, hasSeLinux, expected) => {
  expect(ids(checkSeLinux, { cluster: 'prod', to, examined: [{ name: 'w1', kubelet, hasSeLinux }] })).toEqual(expected);
});

it.each([
  ['w1', []],
  ['ip-10-0-0-1', ['node-name-changes:w1']],
])('the Node w1, whose kubelet would register as %s, gives %j', (registersAs, expected) => {
  expect(ids(checkHosts, { unexamined: [], settings: {}, examined: [{ name: 'w1', registersAs }] })).toEqual(expected);
});

it.each([
  [undefined, 'https://10.0.0.1:2379'],
  ['https://0.0.0.0:2378', 'https://10.0.0.1:2378'],
  ['https://[::]:2378', 'https://10.0.0.1:2378'],
  ['https://127.0.0.1:2377,https://10.0.0.1:2378', 'https://10.0.0.1:2378'],
  ['https://127.0.0.1:2378', 'https://127.0.0.1:2378'],
])('a member with --listen-client-http-urls=%s is asked at %s', (urls, url) => {
  expect(etcdIdentityOf(etcdManifest(undefined, urls ? [`--listen-client-http-urls=${urls}`] : []), 'cp1').url).toBe(
    url,
  );
});

it.each([
  [{}, []],
  [{ otherKubelet: '/srv/kubelet' }, ['cannot-upgrade-in-place:cp1']],
  [{ otherKubelet: '/srv/kubelet', replaced: true }, []],
  [{ installedKubelet: 'Kubernetes v1.35.0' }, ['version-skew:cp1']],
  [{ installedKubelet: 'Kubernetes v1.34.3' }, []],
])('a kubelet with %j gives %j', (more, expected) => {
  const node = { name: 'cp1', kubelet: 'v1.33.4', installedKubelet: 'Kubernetes v1.33.4', needsUpgrade: true, ...more };
  expect(ids(checkKubeletPrograms, { to: 'v1.34.3', examined: [node] })).toEqual(expected);
});

it.each([
  ['cri-o://1.33.2', ['container-runtime-old:cri-o-1.33.2']],
  ['cri-o://1.34.0', []],
  ['containerd://1.7.24', []],
])('%s, on the way to v1.34, gives %j', (runtime, expected) => {
  expect(ids(checkCriO, { to: 'v1.34.3', nodes: [{ name: 'w1', needsUpgrade: true, runtime }] })).toEqual(expected);
});

it.each([
  ['curl: (28) Connection timed out', ['binaries-unavailable:w1']],
  ['', []],
])('a worker whose try at the source of binaries says %j gives %j', (sourceRefusal, expected) => {
  expect(ids(checkBinarySource, { settings: {}, examined: [{ name: 'w1', sourceRefusal }] })).toEqual(expected);
});

it.each([
  [['--wal-dir=/mnt/wal'], {}, ['etcd-cannot-restore:cp1']],
  [[], { program: 'registry.k8s.io/etcd:3.6.4-0' }, ['etcd-cannot-restore:cp1']],
  [[], { program: 'mirror.example/etcd:3.6.4-0', rejected: [], missingRestorer: '' }, []],
  [[], { program: 'registry.k8s.io/etcd:3.6.5-0' }, []],
])('etcd with the flags %j and the probe %j gives %j', (flags, probe, expected) => {
  const controlPlane = [{ name: 'cp1', live: { etcd: etcdManifest(undefined, flags) }, next: {} }];
  expect(ids(checkEtcdRestore, { controlPlane, probes: [{ node: 'cp1', ...probe }] })).toEqual(expected);
});
