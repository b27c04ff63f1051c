/** What the plan says of the control plane's certificates. */
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { byComponent } from '../../../core/kubeadm/components.ts';
import { checkCertificates } from '../../../lambdas/plan/checks/certificates.ts';
import { blocker, checking, manifest, overridable, warning } from './findings.ts';

beforeAll(() => void vi.setSystemTime('2026-01-01T00:00:00Z'));
afterAll(() => void vi.useRealTimers());

const [YESTERDAY, IN_89_DAYS, IN_90_DAYS] = ['2025-12-31', '2026-03-31', '2026-04-01'];
const [CA, SERVING, CLIENT] = ['ca', 'apiserver', 'apiserver-kubelet-client'].map(
  (name) => `/etc/kubernetes/pki/${name}.crt`,
) as [string, string, string];

/** A node whose API server has two certificates of one CA. `ends` is the last day of the one that it serves with. */
function found({ ends = IN_90_DAYS, caEnds = IN_90_DAYS, hasKey = true, kubelet = [], node = {} } = {}) {
  const lasting = (file: string, day: string) => ({ file, expiresAt: `${day}T00:00:00Z` });
  const authority = { ...lasting(CA, caEnds), hasKey };
  const own = [lasting(SERVING, ends), lasting(CLIENT, IN_90_DAYS)].map((each) => ({ ...each, authority }));
  const credentials = byComponent((component) => (component === 'kube-apiserver' ? own : []));
  return checking(checkCertificates)({
    controlPlane: [{ name: 'cp1', certificates: { credentials, kubelet }, next: {}, ...node }],
  });
}

const RESTARTED = { next: { 'kube-apiserver': manifest() } };
const NO_KEY = warning(
  'ca-key-missing:cp1',
  [`${CA} has no key`, `will not renew ${CLIENT}, ${SERVING}.`],
  ['your certificate authority', 'put the key back'],
);

describe("a certificate whose CA's key is on the node", () => {
  it('is fine with 90 days left', () => {
    expect(found()).toEqual([]);
  });

  it.each([
    ['this run renews it', RESTARTED, 'this run renews the certificates of kube-apiserver'],
    ['a renewal is possible', {}, '`replank renew-certificates`'],
  ])('gets a warning with 89 days left, which says that %s', (_, node, remedy) => {
    expect(found({ ends: IN_89_DAYS, node })).toEqual([
      warning('certificate-expiring:cp1', [SERVING, IN_89_DAYS], remedy),
    ]);
  });

  it('does not block once it has expired, since the run renews it', () => {
    expect(found({ ends: YESTERDAY, node: RESTARTED })).toEqual([
      warning('certificate-expiring:cp1', [SERVING, YESTERDAY], 'this run renews'),
    ]);
  });
});

describe("a certificate whose CA's key is elsewhere", () => {
  it('gets a warning that replank will not renew it', () => {
    expect(found({ hasKey: false })).toEqual([NO_KEY]);
  });

  it('gets another with 89 days left, even if its component is restarted', () => {
    expect(found({ hasKey: false, ends: IN_89_DAYS, node: RESTARTED })).toEqual([
      warning(
        'certificate-expiring:cp1',
        `${SERVING} expires on ${IN_89_DAYS}`,
        'Renew it with your certificate authority',
      ),
      NO_KEY,
    ]);
  });

  it('blocks once it has expired', () => {
    expect(found({ hasKey: false, ends: YESTERDAY })).toEqual([
      overridable(
        'certificate-expired:cp1',
        `${SERVING} expired on ${YESTERDAY}`,
        'Renew it with your certificate authority',
      ),
      NO_KEY,
    ]);
  });
});

describe('a certificate authority', () => {
  const ROTATE = 'Rotate the certificate authority';

  it('gets a warning with 89 days left', () => {
    expect(found({ caEnds: IN_89_DAYS })).toEqual([
      warning('certificate-expiring:cp1', `${CA} expires on ${IN_89_DAYS}`, ROTATE),
    ]);
  });

  it('blocks once it has expired', () => {
    expect(found({ caEnds: YESTERDAY })).toEqual([
      overridable('certificate-expired:cp1', `${CA} expired on ${YESTERDAY}`, ROTATE),
    ]);
  });
});

describe("new names for the API server's certificate", () => {
  const losing = (...lost: string[]) => ({ reissue: { gained: ['api.example.com'], lost } });

  it('are fine if they only add to the old ones', () => {
    expect(found({ node: losing() })).toEqual([]);
  });

  it('block once for each name that they would drop', () => {
    const names = ['old.example.com', '203.0.113.7'];
    expect(found({ node: losing(...names) })).toEqual(
      names.map((name) =>
        overridable(`certificate-names-lost:${name}`, `would lose the name ${name}`, ['certSANs', 'kubeconfig']),
      ),
    );
  });

  it("block on a node without the CA's key", () => {
    expect(found({ hasKey: false, node: losing() })).toEqual([
      blocker(
        'certificate-cannot-be-issued:cp1',
        ['other names', 'no CA key'],
        'Issue it with your certificate authority',
      ),
      NO_KEY,
    ]);
  });
});

it("of a kubelet's expired certificates, only one that kubelet.conf embeds is a blocker", () => {
  const kubelet = ['/etc/kubernetes/kubelet.conf', '/var/lib/kubelet/pki/kubelet.crt'].map((file) => ({
    file,
    expiresAt: `${YESTERDAY}T00:00:00Z`,
  }));
  expect(found({ kubelet })).toEqual([
    overridable('certificate-expired:cp1', ['kubelet.conf expired on 2025-12-31'], ['kubelet-client-current.pem']),
  ]);
});
