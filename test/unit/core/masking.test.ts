import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { maskedDiff } from '../../../core/kubeadm/diff.ts';
import { masked, maskText, maskValue } from '../../../core/policy/masking.ts';
import { SEEDED } from './clusters.ts';
import { apiServer } from './pods.ts';

it.each([
  ['oidc-client-secret', 'abc'],
  ['DB_PASSWORD', '1234'],
  ['AWS_SECRET_ACCESS_KEY', '/k7MDENG/bPxRfiCY'],
  ['token', 'two words'],
  ['DB_PASS', 'abc'],
  ['OTEL_EXPORTER_OTLP_HEADERS', 'api-key=c2VjcmV0='],
  ['Authorization', 'Bearer abc'],
  ['anything', 'AKIAIOSFODNN7EXAMPLE'],
  ['anything', 'eyJhbGciOiJub25l.eyJzdWIiOiJ4In0.c2ln'],
  ['anything', '-----BEGIN PRIVATE KEY-----\nabc'],
])('masks %s=%j whole', (name, value) => expect(maskValue(name, value)).toBe('<masked>'));

it.each([
  ['authorization-mode', 'Node,RBAC'],
  ['tls-private-key-file', '/etc/kubernetes/pki/apiserver.key'],
  ['kubelet-client-key', '/etc/kubernetes/pki/client.key'],
  ['token-auth-file', '/etc/tokens'],
  ['requestheader-username-headers', 'X-Remote-User'],
  ['image', 'registry.test:5000/etcd:3.5.21-0@sha256:ab'],
  ['image', 'etcd:3.5.21-0@sha256:ab'],
  ['enable-bootstrap-token-auth', 'true'],
  ['service-account-max-token-expiration', '24h0m0s'],
  ['feature-gates', 'ServiceAccountTokenJTI=true,A=false'],
])('shows %s=%s', (name, value) => expect(maskValue(name, value)).toBe(value));

it("masks a URL's password and token, and a flag that an error quotes", () => {
  expect(maskText('https://me:p@ss@proxy:3128/?token=abc&a=b failed')).toBe(
    'https://<masked>@proxy:3128/?token=<masked>&a=b failed',
  );
  expect(maskText('bad "--api-token=abc" and --v=2')).toBe('bad "--api-token=<masked>" and --v=2');
});

it.each([
  ['--token=YWJjZA==', '--token=<masked>'],
  ['Authorization=Bearer abcdef', 'Authorization=<masked>'],
  ['HTTPS_PROXY=me:word@proxy:3128', 'HTTPS_PROXY=<masked>@proxy:3128'],
  ['http://me:a/b@proxy', 'http://<masked>@proxy'],
])('masks %s as %s', (text, expected) => expect(maskText(text)).toBe(expected));

it('masks the items of a list by its key', () =>
  expect(masked({ Authorization: ['Bearer abc'] })).toEqual({ Authorization: ['<masked>'] }));

describe('a diff', () => {
  it('has the changed lines, with two around them', () => {
    expect(
      maskedDiff(apiServer(), apiServer(['--v=2']))
        .split('\n')
        .map((line) => line.replace(/ +/g, ' ')),
    ).toEqual([
      '@@',
      ' - --authorization-mode=Node,RBAC',
      ' - --secure-port=6443',
      '+ - --v=2',
      ' image: registry.k8s.io/kube-apiserver:v1.33.4',
      ' livenessProbe:',
    ]);
  });

  it('shows that a secret changed, and neither value, wherever it stands and whatever is in it', () => {
    const secret = fc
      .string({ unit: fc.constantFrom(...'Z \n"\':#-=\\é'), maxLength: 60 })
      .map((text) => `ZQZ${text}ZQZ`);
    const places = [
      (value: string) => apiServer([`--client-secret=${value}`]),
      (value: string) => apiServer(['--client-secret', value]),
      (value: string) => apiServer([], { env: [{ name: 'API_TOKEN', value }] }),
      (value: string) => ({ apiServer: { extraArgs: [{ name: 'client-secret', value }] } }),
      (value: string) => ({ apiServer: { extraArgs: { 'client-secret': value } } }),
    ];
    const property = fc.property(secret, fc.constantFrom(...places), (value, place) => {
      const diff = maskedDiff({ ...place(value), zz: 1 }, { ...place(`${value}2`), zz: 2 });
      expect(diff).not.toContain('Z');
      expect(diff.match(/^[-+].*$/gm)?.sort((a, b) => Number(a.includes('zz')) - Number(b.includes('zz')))).toEqual(
        [/^-.*<masked>/, /^\+.*<masked>/, /^-zz: 1/, /^\+zz: 2/].map((each) => expect.stringMatching(each)),
      );
    });
    fc.assert(property, SEEDED);
  });
});
