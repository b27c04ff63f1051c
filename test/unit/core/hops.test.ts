import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  describeHop,
  effectiveVersionOf,
  intermediateMinors,
  planHops,
  requiredEtcdPatches,
  type UpgradePathFacts,
} from '../../../core/policy/hops.ts';
import { minorsBetween } from '../../../core/policy/version.ts';
import { SEEDED } from './clusters.ts';

const hopsOf = (more: Partial<UpgradePathFacts>, etcdTag = '3.5.30-0') =>
  planHops({ stops: [{ version: 'v1.34.3', etcdTag }], etcdTag: '3.5.21-0', kubelet: 'v1.33.4', ...more }).map(
    describeHop,
  );

it.each([
  ['3.4.23-0', '3.5.21-0', []],
  ['3.5.21-0', '3.6.5-0', ['3.5.32-0']],
  ['3.5.32-0', '3.6.5-0', []],
  ['3.6.5-0', '3.6.12-0', []],
  ['3.6.5-0', '3.7.0-0', ['3.6.11-0']],
  ['', '', []],
])('takes etcd from %j to %j by way of %j', (from, to, patches) =>
  expect(requiredEtcdPatches(from, to)).toEqual(patches),
);

describe('the intermediate minors', () => {
  const at = (version: string) => ({ apiServer: version, configuration: version, kubelet: version });

  it('are those between the API servers and the target', () => {
    expect(intermediateMinors(at('v1.31.4'), 'v1.34.3')).toEqual(['1.32', '1.33']);
    for (const to of ['v1.32.0', 'v1.33.5', 'v1.34.3']) expect(intermediateMinors(at('v1.33.4'), to)).toEqual([]);
  });

  it.each([{ configuration: 'v1.32.3' }, { kubelet: 'v1.30.1' }])(
    'begin with their own after a hop that left %j',
    (behind) => expect(intermediateMinors({ ...at('v1.33.4'), ...behind }, 'v1.34.3')).toEqual(['1.33']),
  );
});

describe('the hops', () => {
  it('are one for the next minor, whether or not etcd is external', () => {
    expect(hopsOf({})).toEqual(['v1.34.3']);
    expect(hopsOf({ etcdTag: undefined, stops: [{ version: 'v1.34.3' }] })).toEqual(['v1.34.3']);
  });

  it("have etcd's patch release just before the version that needs it", () => {
    const stops = [
      { version: 'v1.33.4', etcdTag: '3.5.21-0' },
      { version: 'v1.34.3', etcdTag: '3.6.5-0' },
    ];
    expect(hopsOf({ stops, etcdTag: '3.5.16-0' })).toEqual([
      'v1.33.4 on the control plane',
      'etcd 3.5.32-0',
      'v1.34.3',
    ]);
  });

  it('move a lone member to TLS with the version, and the clients of several members first', () => {
    expect(hopsOf({ plainClients: true })).toEqual(['v1.34.3']);
    expect(hopsOf({ plainClients: true, lacksPeerCertificates: true })).toEqual([
      'v1.34.3 on the control plane, with etcd in TLS towards its clients',
      'v1.34.3',
    ]);
  });

  it.each([
    [{ plainClients: true }, 'tls'],
    [{ emulates: '1.33' }, 'emulation'],
  ])('hold etcd on its minor while %j may take it back', (more, kind) => {
    const stops = [{ version: 'v1.34.3', etcdTag: '3.6.5-0' }];
    expect(planHops({ stops, etcdTag: '3.5.21-0', kubelet: 'v1.33.4', ...more })).toMatchObject([
      { kind, etcdTag: '3.5.21-0' },
      { kind: 'etcd', etcdTag: '3.5.32-0' },
      { kind: 'version', isLast: true },
    ]);
  });

  it('roll the nodes at the end, and before that only as skew demands', () => {
    const property = fc.property(fc.integer({ min: 1, max: 10 }), fc.nat(2), (minors, lag) => {
      const stops = Array.from({ length: minors }, (_, index) => ({ version: `v1.${32 + index}.0` }));
      let kubelet = `v1.${31 - lag}.0`;
      const hops = planHops({ stops, kubelet });
      for (const { to, rollsNodes } of hops) {
        expect(minorsBetween(kubelet, to)).toBeLessThanOrEqual(3);
        if (rollsNodes) kubelet = to;
      }
      expect(kubelet).toBe(stops.at(-1)?.version);
      expect(hops.filter(({ rollsNodes }) => rollsNodes)).toHaveLength(Math.ceil((minors + lag) / 3));
    });
    fc.assert(property, SEEDED);
  });
});

it('takes a component for the minor that it emulates', () => {
  const image = 'registry.k8s.io/kube-apiserver:v1.34.3';
  expect([effectiveVersionOf({ image }), effectiveVersionOf({ image, emulates: '1.33' })]).toEqual([
    'v1.34.3',
    'v1.33.0',
  ]);
});
