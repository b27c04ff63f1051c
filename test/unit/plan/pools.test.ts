/** What the plan says of the pools in clusters.yaml. */
import { expect, it } from 'vitest';
import { poolsOf } from '../../../core/api/pool.ts';
import { checkPools } from '../../../lambdas/plan/checks/pools.ts';
import { blocker, checking, settingsWith, warning } from './findings.ts';

const REPLACED = { autoScalingGroup: 'workers', instanceRole: 'node' };
const labelled = (team: string, more = {}) => ({ strategy: 'in-place', nodeLabels: { team }, ...more });

/** The workers w1 and w2, of the group "workers" and the team "shop", under these pools. */
function found(given: object, { needsUpgrade = true, ...more }: Record<string, unknown> = {}) {
  const settings = settingsWith({ pools: given });
  const pools = poolsOf(settings.pools, { team: 'shop' }, 'workers');
  const nodes = ['w1', 'w2'].map((name) => ({ name, pools, pool: pools[0], needsUpgrade }));
  return checking(checkPools)({ settings, nodes, groups: [{ name: 'workers' }], ...more });
}

it('workers that one pool selects, by their group or by their labels, are fine', () => {
  expect(found({ blue: REPLACED })).toEqual([]);
  expect(found({ shop: labelled('shop') })).toEqual([]);
});

it('workers that two pools select block once, under the names of both', () => {
  expect(found({ blue: REPLACED, shop: labelled('shop') })).toEqual([
    blocker('node-in-two-pools:blue+shop', 'selects w1, w2', 'Auto Scaling group or labels of its own'),
  ]);
});

it('workers that no pool selects get a warning, unless they are at the target already', () => {
  expect(found({})).toEqual([warning('worker-in-no-pool:workers', ['w1, w2', 'in place, one at a time'], '"pools"')]);
  expect(found({}, { needsUpgrade: false })).toEqual([]);
});

it('a pool whose Auto Scaling group does not exist blocks', () => {
  expect(found({ blue: REPLACED, green: { ...REPLACED, autoScalingGroup: 'wrokers' } })).toEqual([
    blocker('group-missing:green', 'no Auto Scaling group "wrokers"', 'clusters.yaml'),
  ]);
});

it('a pool whose labels no worker has gets a warning, and one whose group is scaled to zero gets none', () => {
  expect(found({ blue: REPLACED, search: labelled('search') })).toEqual([
    warning('pool-empty:search', 'No worker has the labels of the pool search', '"nodeLabels"'),
  ]);
  expect(found({ blue: REPLACED }, { nodes: [] })).toEqual([]);
});

it.each([
  [
    'replaced, and allows neither a surge nor a gap',
    { ...REPLACED, maxSurge: 0 },
    'Raise "maxSurge" or "maxUnavailable"',
  ],
  [
    'upgraded in place, and allows no node to be out',
    labelled('shop', { maxUnavailable: '0%' }),
    'Raise "maxUnavailable"',
  ],
])('a pool blocks if it is %s', (_, pool, remedy) => {
  expect(found({ blue: pool })).toEqual([blocker('pool-cannot-move:blue', 'no node be upgraded', remedy)]);
});

it('a pool can move with a percentage that comes to less than one node', () => {
  expect(found({ blue: labelled('shop', { maxUnavailable: '1%' }) })).toEqual([]);
});

it('a pool that is replaced without a surge gets a warning, unless it is at the target already', () => {
  const pools = { blue: { ...REPLACED, maxSurge: 0, maxUnavailable: 1 } };
  expect(found(pools)).toEqual([warning('no-surge:blue', 'canary is terminated before', '"maxSurge" to 1')]);
  expect(found(pools, { needsUpgrade: false })).toEqual([]);
});

const askingFor = (pool: string) => ({ intent: { pools: { [pool]: { ami: 'ami-new' } } } });

it('a request that names a pool which does not exist blocks, and is told of the one that does', () => {
  expect(found({ blue: REPLACED }, askingFor('bleu'))).toEqual([
    blocker('pool-unknown:bleu', 'no pool of that name', 'Name one of: blue.'),
  ]);
  expect(found({ blue: REPLACED }, askingFor('blue'))).toEqual([]);
});
