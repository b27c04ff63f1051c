import { describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { describeSetting, editsIn, kubeletSettingsOf, pendingIn, type Setting } from '../../../core/kubeadm/edits.ts';
import { choiceFor, isKept, keepShared, patchesFor } from '../../../core/kubeadm/keep-edits.ts';
import { readConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import { settings } from './pods.ts';

const GENERATED = settings();
const editsOf = (...pod: Parameters<typeof settings>) => editsIn(settings(...pod), GENERATED, GENERATED);
const shown = (edits: Setting[]) => edits.map(describeSetting);
const configuration = (api = 'v1beta4') =>
  readConfiguration(`{ apiVersion: kubeadm.k8s.io/${api}, kubernetesVersion: v1.33.4 }`);
const AUDIT = [
  { volumeMounts: [{ name: 'audit', mountPath: '/audit' }] },
  { volumes: [{ name: 'audit', hostPath: { path: '/srv/audit' } }] },
] as const;
const withCommand = (...flags: string[]) => editsOf([], { command: ['kube-apiserver', ...flags] });

describe('a hand edit', () => {
  it.each([
    ['an added flag', editsOf(['--profiling=false']), '--profiling=false'],
    ['a flag with its value as the next word', editsOf(['--audit-log-maxage', '30']), '--audit-log-maxage=30'],
    ["another value of kubeadm's flag", withCommand('--secure-port=443'), '--secure-port=443'],
    ['a variable', editsOf([], { env: [{ name: 'HTTPS_PROXY', value: 'http://proxy' }] }), 'the variable HTTPS_PROXY'],
    ['a mount', editsOf([], ...AUDIT), 'the mount /audit'],
    ['a limit', editsOf([], { resources: { limits: { memory: '2Gi' } } }), 'resources.limits.memory: "2Gi"'],
    [
      "a probe's timing, also if it is the kubelet's default",
      editsOf([], { livenessProbe: { failureThreshold: 3, httpGet: { path: '/livez', port: 6443 } } }),
      'livenessProbe.failureThreshold: 3',
    ],
    [
      'another registry',
      editsOf([], { image: 'mirror.test:5000/kube-apiserver:v1.33.4' }),
      'the image: "mirror.test:5000/kube-apiserver"',
    ],
  ])('is found in %s', (_, edits, text) => expect(shown(edits)).toEqual([text]));

  it('is not found in a spelled-out default, a tag, or what the next manifest has too', () => {
    expect(
      editsOf(
        [],
        { imagePullPolicy: 'IfNotPresent', image: 'registry.k8s.io/kube-apiserver:v1.33.9' },
        { dnsPolicy: 'ClusterFirst' },
      ),
    ).toEqual([]);
    expect(editsIn(settings(['--v=2']), GENERATED, settings(['--v=2']))).toEqual([]);
  });

  it("is not found in a flag that the target's kubeadm no longer sets", () => {
    expect(editsIn(settings(['--old=1']), settings(['--old=1']), GENERATED)).toEqual([]);
  });

  it('is told apart from a flag that is configured and not yet live', () => {
    expect(shown(pendingIn(GENERATED, settings(['--v=2']), settings(['--v=2', '--new=1'])))).toEqual(['--v=2']);
  });

  it('is told apart from a probe that was removed', () => {
    expect(
      pendingIn(settings([], { livenessProbe: undefined }), GENERATED, GENERATED).map(({ name }) => name),
    ).toContain('livenessProbe');
  });

  it("is found in a kubelet's setting that was made empty", () => {
    const generated = kubeletSettingsOf('resolvConf: /run/resolv.conf');
    expect(shown(editsIn(kubeletSettingsOf('resolvConf: ""'), generated, generated))).toEqual(['resolvConf: ""']);
  });

  it("is found in a kubelet's configuration, but not in what kubeadm writes for an unset field", () => {
    const live =
      'maxPods: 50\nfailSwapOn: false\nsyncFrequency: 0s\ncontainerRuntimeEndpoint: unix:///a\nevictionHard: { a: 1%, b: 2% }';
    expect(shown(editsIn(kubeletSettingsOf(live), kubeletSettingsOf('evictionHard: { a: 1% }'), []))).toEqual([
      'maxPods: 50',
      'failSwapOn: false',
      'evictionHard.b: "2%"',
    ]);
  });
});

describe('keeping hand edits', () => {
  const shared = editsOf(['--profiling=false'], { ...AUDIT[0], env: [{ name: 'A', value: 'b' }] }, AUDIT[1]);
  const documentsOf = (edits: Setting[]) =>
    patchesFor('kube-apiserver', edits, GENERATED, '20260101T000000Z').map(({ text }) =>
      parseAllDocuments(text).map((each) => each.toJS()),
    );

  it("moves what every node has into kubeadm's configuration, and leaves the rest to patches", () => {
    const { configuration: kept, left } = keepShared(configuration(), 'kube-apiserver', [
      shared,
      [...shared, ...editsOf(['--v=2'])],
    ]);
    expect(kept.apiServer).toEqual({
      extraArgs: [{ name: 'profiling', value: 'false' }],
      extraEnvs: [{ name: 'A', value: 'b' }],
      extraVolumes: [{ name: 'audit', hostPath: '/srv/audit', mountPath: '/audit' }],
    });
    expect(left.map(shown)).toEqual([[], ['--v=2']]);
  });

  it("shares neither a secret nor a node's own address, even if there is one node", () => {
    const edits = editsOf(
      ['--bind-address=10.0.0.1', '--oidc-client-secret=abc', '--etcd-servers=https://10.0.0.10:2379'],
      { env: [{ name: 'HTTPS_PROXY', value: 'http://a:b@c' }] },
    );
    expect(keepShared(configuration(), 'kube-apiserver', [edits], ['10.0.0.1']).left.map(shown)).toEqual([
      ['--bind-address=10.0.0.1', '--oidc-client-secret=<masked>', 'the variable HTTPS_PROXY'],
    ]);
  });

  it('shares no flag whose value differs between nodes', () => {
    const { configuration: kept, left } = keepShared(configuration(), 'kube-apiserver', [
      editsOf(['--v=1']),
      editsOf(['--v=2']),
    ]);
    expect([kept.apiServer, left.map(shown)]).toEqual([undefined, [['--v=1'], ['--v=2']]]);
  });

  it('writes flags as a map in v1beta3, and leaves variables, which it lacks, to a patch', () => {
    const { configuration: kept, left } = keepShared(configuration('v1beta3'), 'kube-apiserver', [shared]);
    expect([kept.apiServer?.extraArgs, left.map(shown)]).toEqual([{ profiling: 'false' }, [['the variable A']]]);
  });

  it("appends a flag, and only the values that come after kubeadm's own", () => {
    const add = (value: string) => [[[{ op: 'add', path: '/spec/containers/0/command/-', value }]]];
    expect(documentsOf(withCommand('--secure-port=443'))).toEqual(add('--secure-port=443'));
    expect(documentsOf(editsOf(['--secure-port=443']))).toEqual(add('--secure-port=443'));
  });

  it("has no patch for one of kubeadm's lists, and sees that it is not kept", () => {
    const edits = withCommand('--authorization-mode=Node,RBAC,Webhook');
    const plugins = editsIn(settings(['--enable-admission-plugins=B']), GENERATED, GENERATED);
    expect(patchesFor('kube-apiserver', plugins, settings(['--enable-admission-plugins=A']), 'stamp')).toEqual([]);
    expect([documentsOf(edits), edits.map((edit) => isKept(edit, GENERATED))]).toEqual([[], [false]]);
  });

  it('writes a text that YAML 1.1 would take for something else in quotes', () => {
    const [patch] = patchesFor('etcd', editsOf([], { env: [{ name: 'A', value: 'no' }] }), [], 'stamp');
    expect(patch?.text).toContain('value: "no"');
  });

  it('prefers the choice for a node to the choice for a component', () => {
    const intent = { keep: ['etcd'], drop: ['cp2/etcd'] };
    expect([
      choiceFor(intent, 'cp1', 'etcd'),
      choiceFor(intent, 'cp2', 'etcd'),
      choiceFor(intent, 'cp1', 'kubelet'),
    ]).toEqual(['keep', 'drop', undefined]);
  });
});
