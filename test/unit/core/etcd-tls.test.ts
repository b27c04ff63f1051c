import { describe, expect, it } from 'vitest';
import { peerFlagsOf, unusableSans, usesPlainHttp, withTls, withUsableSans } from '../../../core/kubeadm/etcd-tls.ts';
import { readConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import { extraArgsOf } from '../../../core/kubeadm/reconfiguring.ts';

const member = (...command: string[]) =>
  readManifest(JSON.stringify({ spec: { containers: [{ image: 'etcd', command }] } }));
const configuration = (sections: object) =>
  readConfiguration(
    JSON.stringify({ apiVersion: 'kubeadm.k8s.io/v1beta4', kubernetesVersion: 'v1.33.4', ...sections }),
  );
const args = (flags: Record<string, string>) => ({
  extraArgs: Object.entries(flags).map(([name, value]) => ({ name, value })),
});

it.each([
  ['https', 'https', false],
  ['https', 'http', true],
  ['http', 'https', true],
])('takes a member with clients in %s and peers in %s for plain: %s', (clients, peers, expected) =>
  expect(
    usesPlainHttp(
      member(`--advertise-client-urls=${clients}://a:2379`, `--initial-advertise-peer-urls=${peers}://a:2380`),
    ),
  ).toBe(expected),
);

it("goes by etcd's defaults where a manifest names no URL", () => {
  expect(usesPlainHttp(member())).toBe(true);
  expect(peerFlagsOf(member('--listen-peer-urls=http://0.0.0.0:2380'), 'cp1')).toEqual({
    'listen-peer-urls': 'http://0.0.0.0:2380',
    'initial-advertise-peer-urls': 'http://localhost:2380',
    'initial-cluster': 'cp1=http://localhost:2380',
  });
});

describe('a configuration', () => {
  it('that asks for plain HTTP keeps its addresses and other flags, and loses those that blank a certificate', () => {
    const changed = withTls(
      configuration({
        etcd: {
          local: args({
            'listen-client-urls': 'http://a:1,http://b:1',
            'cert-file': '',
            'client-cert-auth': 'false',
            'listen-metrics-urls': 'http://a:2',
          }),
        },
        apiServer: args({ 'etcd-cafile': '', v: '2' }),
      }),
    );
    expect(Object.fromEntries(extraArgsOf(changed, 'etcd'))).toEqual({
      'listen-client-urls': 'https://a:1,https://b:1',
      'listen-metrics-urls': 'http://a:2',
    });
    expect(extraArgsOf(changed, 'kube-apiserver')).toEqual([['v', '2']]);
  });

  it.each([
    ['that is in TLS, without client certificates', { etcd: { local: args({ 'client-cert-auth': 'false' }) } }],
    ['of an external etcd', { etcd: { external: {} }, apiServer: args({ 'etcd-servers': 'http://a:2379' }) }],
  ])('%s is left alone', (_, sections) => {
    const given = configuration(sections);
    expect(withTls(given)).toBe(given);
  });

  it('loses only the names that no certificate can have', () => {
    const usable = ['etcd.example', '*.etcd.example', '192.0.2.1', '2001:db8::1'];
    const given = configuration({ etcd: { local: { serverCertSANs: [...usable, 'no_name'], peerCertSANs: ['a b'] } } });
    expect(unusableSans(given)).toEqual([
      { list: 'serverCertSANs', name: 'no_name' },
      { list: 'peerCertSANs', name: 'a b' },
    ]);
    expect(withUsableSans(given).etcd.local).toEqual({ serverCertSANs: usable, peerCertSANs: [] });
  });
});
