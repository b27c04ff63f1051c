/** What the plan says of the API's load balancer and of the instances' addresses. */
import { expect, it } from 'vitest';
import { GROUPS, type Shape, TARGET_GROUP, TO } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { blocker, shown, warning } from '../unit/plan/findings.ts';
import { startRig } from './rig.ts';

const { begin, ask } = await startRig();

async function findingsWith(change: (world: World) => unknown, more: Partial<Shape> = {}) {
  const { world } = await begin({
    controlPlanes: 3,
    workers: 0,
    settings: { leaveBalancerBy: 'deregistering' },
    ...more,
  });
  change(world);
  return (await ask({ to: TO, planOnly: true })).plan?.findings.map(shown).filter(({ id }) => !id.startsWith('ami-'));
}

const instancesOf = ({ cloud }: World) => cloud.instancesIn(cloud.group(GROUPS.controlPlane));
const moveFirstToZoneB = (world: World) => Object.assign(instancesOf(world)[0] ?? {}, { zone: 'local-b' });

it('an API server that is alone in its zone gets a warning, unless cross-zone load balancing is on', async () => {
  expect(await findingsWith(moveFirstToZoneB)).toEqual([
    warning(`zone-without-target:${TARGET_GROUP}`, ['cp1 (local-b)', 'fail'], 'load_balancing.cross_zone.enabled'),
  ]);
  const turnOn = (world: World) => [
    moveFirstToZoneB(world),
    Object.assign(world.cloud.balancer, { isCrossZone: true }),
  ];
  expect(await findingsWith(turnOn)).toEqual([]);
});

it('a deregistration delay under 120 s gets a warning', async () => {
  const delayOf = (deregistrationSeconds: number) => (world: World) =>
    Object.assign(world.cloud.balancer, { deregistrationSeconds });
  expect(await findingsWith(delayOf(30))).toEqual([
    warning(`short-deregistration-delay:${TARGET_GROUP}`, '30 s', 'deregistration_delay.timeout_seconds'),
  ]);
  expect(await findingsWith(delayOf(120))).toEqual([]);
});

it('neither warning is about a node that forwards', async () => {
  const change = (world: World) => [
    moveFirstToZoneB(world),
    Object.assign(world.cloud.balancer, { deregistrationSeconds: 30 }),
  ];
  expect(await findingsWith(change, { settings: {} })).toEqual([]);
  const findings = await findingsWith(change, { settings: {}, obstaclesToForwarding: { cp1: 'guards-port' } });
  expect(findings?.map(({ id }) => id.replace(/:.*/, '')).sort()).toEqual([
    'cannot-forward',
    'short-deregistration-delay',
    'zone-without-target',
  ]);
});

it('a control-plane instance without an IPv4 address is a blocker', async () => {
  const findings = await findingsWith((world) => Object.assign(instancesOf(world)[1] ?? {}, { isIpv6Only: true }));
  expect(findings).toContainEqual(blocker('ipv4-required:cp2', 'no private IPv4 address', 'dual-stack'));
});
