import { type Finding, finding } from '../../../core/api/findings.ts';
import { FOLLOW_LAUNCH_TEMPLATE } from '../../../core/api/pool.ts';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { isTaggedFor } from '../../clients/ec2/groups.ts';
import type { ClusterFacts } from '../facts/cluster-facts.ts';
import { checkAmi } from './amis.ts';

/** Each Auto Scaling group is tagged for replank, and each pool can launch a node of the target version. */
export function* checkGroups({ cluster, to, groups, sources, nodes }: ClusterFacts): Iterable<Finding> {
  for (const group of groups) {
    const { name, refreshing } = group;
    if (refreshing) {
      yield finding(
        'instance-refresh',
        name,
        `An instance refresh is under way in the Auto Scaling group ${name}, and terminates nodes without draining them.`,
        'Wait for the refresh to end, or cancel it.',
      );
    }
    if (!isTaggedFor(group, cluster)) {
      yield finding(
        'group-not-tagged',
        name,
        `replank may not act on the Auto Scaling group ${name}, or on the instances that the group launches.`,
        `Tag the group ${CLUSTER_TAG}=${cluster}, propagated at launch.`,
      );
    }
  }

  for (const { name, groupName, unapplied, currentAmi } of sources.filter((each) => each.unapplied)) {
    yield finding(
      'ami-not-applied',
      name,
      `The Auto Scaling group ${groupName} keeps ${currentAmi}. The settings name ${unapplied} for ${to}, and replank changes a group's AMI only together with its nodes.`,
      `To replace the nodes, run \`replank roll ${cluster} --pool ${name}\`. Otherwise correct "amis" in clusters.yaml.`,
    );
  }
  for (const { group, templateTag, givesTag } of sources) {
    if (!group?.template || (templateTag === cluster && !givesTag)) continue;
    yield finding(
      'group-not-tagged',
      group.template.id,
      givesTag
        ? `The launch template of ${group.name} gives instances the tag ${CLUSTER_TAG}, which replank may not set.`
        : `replank may neither launch from the launch template of ${group.name} nor change it.`,
      `Tag the template itself ${CLUSTER_TAG}=${cluster}, and leave that tag out of its tag specifications: the group adds it to instances.`,
    );
  }

  for (const source of sources) {
    const { name, groupName, group, version, changes, currentAmi, followsTemplate } = source;
    if (!group) continue;
    if (!group.template) {
      yield finding(
        'group-without-template',
        name,
        `"${groupName}" uses a launch configuration, or a launch template for each instance type, which replank cannot launch from.`,
        'Give the group one launch template, or upgrade its nodes in place.',
      );
    }
    if (!version && !followsTemplate && currentAmi?.startsWith('resolve:')) {
      yield finding(
        'ami-from-parameter',
        name,
        `The launch template takes its AMI from a parameter (${currentAmi}), so replank can neither tell which AMI an instance should have nor put it back.`,
        `Give the template the AMI's id, or give the pool "amis: ${FOLLOW_LAUNCH_TEMPLATE}".`,
      );
    }
    const follower = groups.find(
      (other) => other !== group && other.template?.id === group.template?.id && other.template?.version === '$Latest',
    );
    if (changes && !version && follower) {
      yield finding(
        'template-shared',
        name,
        `${follower.name} follows $Latest of the same launch template, and would launch from this pool's new AMI too.`,
        `Set ${follower.name} to a launch template version by its number.`,
      );
    }
    const outdated = nodes.filter(({ instance, needsUpgrade }) => needsUpgrade && instance.group === groupName);
    if (group.hasWarmPool && (changes || outdated.length > 0)) {
      yield finding(
        'warm-pool',
        groupName,
        `The instances in the warm pool of ${groupName} keep their AMI, such as ${currentAmi}, so a later scale-out would bring old kubelets back.`,
        'Remove the warm pool with `aws autoscaling delete-warm-pool`, and add it again after the run.',
      );
    }
    yield* checkAmi(source, outdated, to);
  }
}
