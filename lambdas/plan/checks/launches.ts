import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import type { ClusterFacts } from '../facts/cluster-facts.ts';
import type { PlannedLaunch } from '../facts/launch-facts.ts';

/** The remedy for a setting that applies only to instances that the Auto Scaling group launches itself. */
const withoutSurge = ({ isControlPlane }: PlannedLaunch) =>
  isControlPlane
    ? 'Set "controlPlane.maxSurge" to 0, so that the group launches each new node itself, or set "controlPlane.strategy" to in-place.'
    : 'Give the pool "maxSurge: 0" and a "maxUnavailable", so that the group launches each new node itself, or upgrade the pool in place.';

/** Settings that keep the group from getting a new node, whether replank or the group launches it. */
function* checkGroupLaunches({ group, isControlPlane, launches }: PlannedLaunch): Iterable<Finding> {
  const { name, suspended, capacityType, overrides = [] } = group;
  if (launches && suspended.includes('Launch')) {
    yield finding(
      'cannot-launch',
      name,
      `The Launch process of the Auto Scaling group ${name} is suspended, so the group can neither launch an instance nor have one attached.`,
      `Run \`aws autoscaling resume-processes --scaling-processes Launch\` for the group.`,
    );
  }
  const amis = overrides.flatMap(({ ImageId }) => ImageId ?? []);
  if (amis.length > 0) {
    yield finding(
      'cannot-launch',
      name,
      `An override in the mixed instances policy names an AMI of its own (${listNames(amis)}), which the group launches whatever its launch template says.`,
      'Remove ImageId from the overrides, or upgrade the nodes in place.',
    );
  }
  const isWeighted = overrides.some(({ WeightedCapacity = '1' }) => WeightedCapacity !== '1');
  if (launches && (capacityType !== 'units' || (isControlPlane && isWeighted))) {
    yield finding(
      'cannot-launch',
      name,
      `The group counts its capacity ${capacityType === 'units' ? 'by weights' : `in ${capacityType}`}, so replank cannot tell how many instances it has room for.`,
      'Have the group count instances, or upgrade the nodes in place.',
    );
  }
}

/** With a surge, replank launches the instance and attaches it to the group. */
function* checkSurge(launch: PlannedLaunch): Iterable<Finding> {
  const { group, hooks, hasInstanceRequirements } = launch;
  if (hooks.length > 0) {
    yield finding(
      'launch-hook',
      group.name,
      `Auto Scaling does not run the launch lifecycle hook ${listNames(hooks)} for an instance that replank launches and attaches.`,
      `${withoutSurge(launch)} If a node works without the hook, override this.`,
    );
  }
  if (group.capacityReservationPreference !== 'default') {
    yield finding(
      'capacity-reservation',
      group.name,
      `The group has the Capacity Reservation preference ${group.capacityReservationPreference}. An instance that replank launches follows only the launch template's.`,
      `${withoutSurge(launch)} If that does not matter, override this.`,
    );
  }
  if (hasInstanceRequirements) {
    yield finding(
      'cannot-launch',
      group.name,
      'The launch template has InstanceRequirements, and RunInstances takes no such template.',
      withoutSurge(launch),
    );
  }
}

/**
 * Each group whose nodes are replaced can get a new node, and that node is set up like an instance that the group
 * launches.
 */
export function* checkLaunches({ launches }: ClusterFacts): Iterable<Finding> {
  for (const launch of launches) {
    yield* checkGroupLaunches(launch);
    if (launch.surge) yield* checkSurge(launch);
    if (!launch.refusal) continue;
    const { stage, isDenied, error } = launch.refusal;
    yield finding(
      'launch-refused',
      launch.group.name,
      `EC2 refused a dry run of RunInstances by the role of the stage ${stage}: ${error}`,
      isDenied
        ? 'Set "instanceRole" in clusters.yaml to the role in the launch template\'s instance profile, with its path, and deploy. If it is right already, look for a service control policy or a permissions boundary that denies the launch.'
        : 'Correct the launch template, or what it names.',
    );
  }
}
