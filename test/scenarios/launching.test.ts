/** Groups from which a replacement cannot be launched as the group itself would, and what the plan makes of them. */
import { describe, expect, it } from 'vitest';
import type { Group } from '../../local/cloud/resources.ts';
import { AMIS, FROM, GROUPS, replacedControlPlane, TO, withPool } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { expectUpgraded, shapeOf, startRig } from './rig.ts';

const { begin, blockersOf, ask } = await startRig();
const SINGLE = shapeOf('single');
const WITHOUT_SURGE = shapeOf('single', { workers: 2, settings: withPool({ maxSurge: 0, maxUnavailable: 1 }) });

const workersWith = (change: Partial<Group>) => (world: World) =>
  Object.assign(world.cloud.group(GROUPS.workers), change);

describe('the plan', () => {
  it.each<[string, Partial<Group>, RegExp]>([
    ['a launch lifecycle hook', { launchHookSeconds: 30 }, /^launch-hook:simulated-workers: .*on-launch/],
    ['a suspended Launch process', { suspended: new Set(['Launch']) }, /^cannot-launch:.*Launch process/],
    ['an override with an AMI', { types: ['m7i.large'], overrideImageId: AMIS[FROM] }, /^cannot-launch:.*ami-0+13304/],
    ['its capacity in vCPUs', { capacityType: 'vcpu' }, /^cannot-launch:.*vcpu/],
    [
      'Capacity Reservations of its own',
      { capacityReservationPreference: 'capacity-reservations-first' },
      /^capacity-reservation:simulated-workers/,
    ],
    ['another instance role', { instanceRole: 'nodes/worker' }, /^launch-refused:.*iam:PassRole.*role\/nodes\/worker/],
  ])('blocks a group with %s', async (_, change, blocker) => {
    expect(await blockersOf(SINGLE, {}, workersWith(change))).toEqual([expect.stringMatching(blocker)]);
  });

  it('blocks a template with InstanceRequirements, unless the group launches for itself', async () => {
    const change = ({ cloud }: World) =>
      Object.assign(cloud.group(GROUPS.workers).template.versions[0] ?? {}, { hasInstanceRequirements: true });
    expect(await blockersOf(SINGLE, {}, change)).toContainEqual(
      expect.stringMatching(/^cannot-launch:.*InstanceRequirements/),
    );
    expect(await blockersOf(WITHOUT_SURGE, {}, change)).toEqual([]);
  });

  it('tries the instance role even without a surge, since setting the AMI passes it too', async () => {
    expect(await blockersOf(WITHOUT_SURGE, {}, workersWith({ instanceRole: 'other' }))).toEqual([
      expect.stringMatching(/^launch-refused:.*role of the stage image/),
    ]);
  });

  it("tries the control plane's launch with the role that will make it, and launches nothing", async () => {
    const { world } = await begin({ ...SINGLE, settings: replacedControlPlane(1) });
    Object.assign(world.cloud.group(GROUPS.controlPlane), { instanceRole: 'other', launchHookSeconds: 30 });
    const { plan } = await ask({ to: TO, planOnly: true });
    const found = Object.fromEntries(plan?.findings.map(({ id, message }) => [id, message]) ?? []);
    expect(found[`launch-refused:${GROUPS.controlPlane}`]).toContain('role of the stage succession');
    expect(found).toHaveProperty([`launch-hook:${GROUPS.controlPlane}`]);
    expect(world.cloud.instances.size).toBe(2);
  });

  it("tries the new AMI without the old one's root snapshot, as the new template version will have it", async () => {
    const volumes = [{ deviceName: '/dev/xvda', ebs: { snapshotId: 'snap-of-the-old-ami', volumeSize: 50 } }];
    const change = ({ cloud }: World) =>
      Object.assign(cloud.group(GROUPS.workers).template.versions[0] ?? {}, { volumes });
    expect(await blockersOf(SINGLE, {}, change)).toEqual([]);
  });

  it('waits out a dry run that EC2 throttles', async () => {
    let refusals = 12;
    const throttle = ({ cloud }: World) =>
      Object.assign(cloud, { admits: (action: string) => action !== 'RunInstances' || --refusals < 0 });
    expect([await blockersOf(SINGLE, {}, throttle), refusals < 0]).toEqual([[], true]);
  });

  it('tries the instance role of an empty group that is to get a new AMI', async () => {
    const request = { pools: { workers: { ami: AMIS[TO] } } };
    expect(await blockersOf({ ...SINGLE, workers: 0 }, request, workersWith({ instanceRole: 'other' }))).toEqual([
      expect.stringMatching(/^launch-refused:.*role of the stage image/),
    ]);
  });

  it('has nothing to say of a group that launches no node in this run', async () => {
    const change = workersWith({ launchHookSeconds: 30, instanceRole: 'other', suspended: new Set(['Launch']) });
    expect(await blockersOf({ ...SINGLE, settings: withPool({ strategy: 'in-place' }) }, {}, change)).toEqual([]);
  });
});

async function replacementIn(shape: typeof SINGLE, change: Partial<Group>) {
  const trial = await begin(shape);
  const group = workersWith(change)(trial.world);
  await trial.start();
  expectUpgraded(await trial.end());
  return trial.world.cloud.instancesIn(group);
}

it("without a surge the group launches the replacement, which waits for the group's hook", async () => {
  const held = { imageId: AMIS[TO], launchHeldUntil: expect.any(Number) };
  expect(await replacementIn(WITHOUT_SURGE, { launchHookSeconds: 120 })).toMatchObject([held, held]);
});

it("a replacement is launched into its group's placement group", async () => {
  expect(await replacementIn(SINGLE, { placementGroup: 'spread' })).toMatchObject([
    { imageId: AMIS[TO], placementGroup: 'spread' },
  ]);
});
