/** What the plan says of a request that changes the configuration. */
import { describe, expect, it } from 'vitest';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { checkConfiguration } from '../../../lambdas/plan/checks/configuration.ts';
import { checkPermission } from '../../../lambdas/plan/checks/permission.ts';
import { findMissingFiles } from '../../../lambdas/plan/facts/new-files.ts';
import { blocker, checking, etcdManifest, manifest, overridable, settingsWith, warning } from './findings.ts';

const MIRROR = 'mirror.example.com/k8s';

describe('a change of configuration', () => {
  const found = (configuration: object | undefined, settings: object) =>
    checking(checkPermission)({ intent: { configuration }, settings: settingsWith(settings) });
  const OPTED_IN = { allowConfigurationChanges: true };

  it('blocks unless the cluster has opted in, which an upgrade alone does not need', () => {
    const change = { apiServer: { extraArgs: { v: '2' } } };
    expect(found(change, {})).toEqual([
      blocker('configuration-not-allowed:production', 'not opted in', ['"allowConfigurationChanges: true"', 'deploy']),
    ]);
    expect([found(change, OPTED_IN), found(undefined, {})]).toEqual([[], []]);
  });

  it.each([
    ['Kubernetes', { imageRepository: MIRROR }],
    ['etcd', { etcd: { imageRepository: MIRROR } }],
  ])('blocks if it takes %s from a repository that the cluster does not list', (_, change) => {
    expect(found(change, { ...OPTED_IN, imageRepositories: ['mirror.example.com'] })).toEqual([
      blocker(`configuration-not-allowed:${MIRROR}`, 'image repository', ['"imageRepositories"', 'deploy']),
    ]);
    expect(found(change, { ...OPTED_IN, imageRepositories: [MIRROR] })).toEqual([]);
  });
});

const mounting = (path: string, flags: string[] = []) =>
  manifest(
    flags,
    { volumeMounts: [{ name: 'audit', mountPath: '/audit' }] },
    { volumes: [{ name: 'audit', hostPath: { path, type: 'DirectoryOrCreate' } }] },
  );
const becoming = (next: Manifest) => ({
  controlPlane: [{ name: 'cp1', live: { 'kube-apiserver': manifest() }, next: { 'kube-apiserver': next } }],
});
const found = checking(checkConfiguration, { hop: { kind: 'version' }, missingFiles: [] });

describe('what a request sets', () => {
  const rendering = (apiServer: object, next: Manifest) =>
    found({ intent: { configuration: { apiServer } }, ...becoming(next) });
  const VOLUME = { extraVolumes: { audit: { hostPath: '/srv/audit/', mountPath: '/audit' } } };

  it.each([
    ['gives a flag another value', { extraArgs: { v: '2' } }, manifest(['--v=4']), manifest(['--v=2']), '--v'],
    [
      'repeats a flag with another value',
      { extraArgs: { v: '2' } },
      manifest(['--v=2', '--v=4']),
      manifest(['--v=2']),
      '--v',
    ],
    ['mounts another folder', VOLUME, mounting('/srv/other'), mounting('/srv/audit'), 'the volume audit'],
    [
      'brings a removed volume back',
      { extraVolumes: { audit: null } },
      mounting('/srv/audit'),
      manifest(),
      'the volume audit',
    ],
  ])('blocks if a patch %s', (_, change, patched, asAsked, what) => {
    expect(rendering(change, patched)).toEqual([
      blocker('configuration-overruled:cp1/kube-apiserver', `not run with ${what} as the request`, "node's patches"),
    ]);
    expect(rendering(change, asAsked)).toEqual([]);
  });

  it('blocks if etcd would stay with its old image repository', () => {
    const intent = { configuration: { etcd: { imageRepository: MIRROR } } };
    const node = { name: 'cp1', live: { etcd: etcdManifest() }, next: {} };
    expect(found({ intent, controlPlane: [node] })).toEqual([
      blocker('configuration-overruled:cp1/etcd', 'the image repository', 'name its tag'),
    ]);
    const next = { etcd: manifest([], { image: `${MIRROR}/etcd:3.5.21-0` }) };
    expect(found({ intent, controlPlane: [{ ...node, next }] })).toEqual([]);
  });

  it('is not yet expected of the API server in a hop that moves only etcd', () => {
    const intent = { configuration: { apiServer: { extraArgs: { v: '2' } } } };
    expect(found({ intent, ...becoming(manifest()), hop: { kind: 'etcd' } })).toEqual([]);
  });

  it('gets a warning if it removes a flag that kubeadm sets itself', () => {
    expect(rendering({ extraArgs: { 'secure-port': null } }, manifest())).toEqual([
      warning('flag-stays:cp1/kube-apiserver', '--secure-port stays', 'another value'),
    ]);
    expect(rendering({ extraArgs: { profiling: null } }, manifest())).toEqual([]);
  });
});

describe('a file that a new flag names', () => {
  const FLAG = '--audit-policy-file=/audit/policy.yaml';
  async function onNodeWith(files: string[], next: Manifest) {
    const hosts = { run: async () => Object.fromEntries(files.map((file) => [file, true])) };
    const facts = { ...becoming(next), settings: settingsWith() };
    return found({ ...facts, missingFiles: await findMissingFiles(hosts as never, facts as never) });
  }
  const missing = (why: string) => [
    overridable(
      'file-missing:cp1/kube-apiserver',
      ['--audit-policy-file names /audit/policy.yaml', why],
      'every control-plane node',
    ),
  ];

  it('is fine if it is in the folder on the node that the pod mounts', async () => {
    expect(await onNodeWith(['/srv/audit/policy.yaml'], mounting('/srv/audit', [FLAG]))).toEqual([]);
  });

  it('blocks if it is not there, with its path on the node', async () => {
    expect(await onNodeWith([], mounting('/srv/audit', [FLAG]))).toEqual(missing('no /srv/audit/policy.yaml'));
  });

  it('blocks if the node has it and the pod does not mount it', async () => {
    expect(await onNodeWith(['/audit/policy.yaml'], manifest([FLAG]))).toEqual(missing('none of its volumes'));
  });
});
