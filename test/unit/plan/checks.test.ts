/** The checks whose cases the lab cannot stage. */
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import type { Finding } from '../../../core/api/findings.ts';
import { isRenewalDue } from '../../../core/kubeadm/certificates.ts';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import { checkDrains } from '../../../lambdas/plan/checks/drains.ts';
import { checkEtcdPath } from '../../../lambdas/plan/checks/etcd-path.ts';
import { checkForeignNodes } from '../../../lambdas/plan/checks/foreign-nodes.ts';
import { checkRemovedApis } from '../../../lambdas/plan/checks/removed-apis.ts';
import { checkStorageFlags } from '../../../lambdas/plan/checks/storage-flags.ts';
import { apiServer } from '../core/pods.ts';

const ids = (check: (facts: never) => Iterable<Finding>, facts: object) =>
  [...check(facts as never)].map(({ id }) => id);

it('blocks on a control plane that Cluster API owns, even for a change of configuration', () => {
  expect(
    ids(checkForeignNodes, {
      intent: {},
      nodes: [{ name: 'cp1', foreign: 'cluster-api' }],
      foreign: [{ name: 'w1', foreign: 'windows' }],
    }),
  ).toEqual(['foreign-control-plane:cp1']);
});

it('finds a removed API on any API server, and not of one that goes later or never', () => {
  const series = (resource: string, release: string) =>
    `apiserver_requested_deprecated_apis{group="a.io",removed_release="${release}",resource="${resource}",subresource="",version="v1beta1"} 1`;
  const controlPlane = [
    { name: 'cp1', deprecations: { series: [series('later', '1.40'), series('never', '')] } },
    { name: 'cp3', deprecations: { series: [series('now', '1.34')] } },
  ];
  expect([...checkRemovedApis({ to: 'v1.34.3', controlPlane } as never)]).toMatchObject([
    { subject: 'a.io/v1beta1/now', message: expect.stringContaining('on cp3 ') },
  ]);
});

describe('a PodDisruptionBudget', () => {
  const pod = { name: 'web-1', namespace: 'a', labels: {}, owner: 'web', node: 'w1', claims: [], emptyDirs: [] };
  const under = (budget: object) =>
    ids(checkDrains, {
      nodes: [],
      settings: {},
      evicted: [pod],
      budgets: [{ name: 'b', namespace: 'a', selector: {}, expected: 3, needed: 3, healthy: 3, ...budget }],
    });

  it.each([
    ['that needs every pod blocks', {}, ['budget-allows-no-eviction:a/b']],
    ['that is only short of healthy pods warns', { needed: 2, healthy: 2 }, ['budget-exhausted:a/b']],
    ['with a pod to spare is fine', { needed: 2 }, []],
    ['that an operator owns warns', { ownerKind: 'Cluster' }, ['budget-of-operator:a/Cluster']],
    ['that a Deployment owns blocks', { ownerKind: 'Deployment' }, ['budget-allows-no-eviction:a/b']],
    ['of another namespace is not looked at', { namespace: 'z' }, []],
    ['without a selector is not looked at', { selector: undefined }, []],
  ])('%s', (_, budget, expected) => expect(under(budget)).toEqual(expected));

  it("for each of an operator's pods gives one warning in all", () => {
    const names = ['w1', 'w2', 'w3'];
    const evicted = names.map((name) => ({ ...pod, name, labels: { name }, ownerKind: 'InstanceManager' }));
    const counts = { namespace: 'a', expected: 1, needed: 1, healthy: 1 };
    const budgets = names.map((name) => ({ name, selector: { matchLabels: { name } }, ...counts }));
    expect(ids(checkDrains, { settings: {}, evicted, budgets })).toEqual(['budget-of-operator:a/InstanceManager']);
  });
});

it.each([
  [30, undefined, false, true],
  [200, undefined, false, false],
  [200, undefined, true, true],
  [360, undefined, true, false],
  [29, '720h0m0s', true, false],
])(
  'a certificate with %i days left of %s, on a node that stops anyway: %s, is renewed: %s',
  (days, certificateValidityPeriod, nodeStops, expected) => {
    const expiresAt = new Date(Date.now() + days * 86_400_000).toISOString();
    expect(
      isRenewalDue(
        [{ expiresAt, authority: { hasKey: true } }] as never,
        { certificateValidityPeriod } as never,
        nodeStops,
      ),
    ).toBe(expected);
  },
);

describe('a flag that no rollback undoes', () => {
  const changing = (component: string, now: string[], after: string[]) => {
    const [live, next] = [now, after].map((flags) => ({ [component]: readManifest(stringify(apiServer(flags))) }));
    return { controlPlane: [{ name: 'cp1', live, next }], laterHops: [], pathVersions: [] };
  };

  it.each([
    [[], ['--encryption-provider-config=/a'], ['storage-changes:encryption-provider-config']],
    [['--etcd-prefix=/a'], [], ['storage-changes:etcd-prefix']],
    [['--etcd-prefix=/a'], ['--etcd-prefix=/a', '--v=2'], []],
  ])('of the API server, from %j to %j, gives %j', (now, after, expected) =>
    expect(ids(checkStorageFlags, changing('kube-apiserver', now, after))).toEqual(expected),
  );

  it.each(['--force-new-cluster', '--wal-dir=/wal'])("is etcd's %s", (flag) =>
    expect(ids(checkEtcdPath, changing('etcd', [], [flag]))).toEqual(['etcd-identity:cp1']),
  );
});
