/** The cluster's tag, on its instances, its Auto Scaling groups and their launch templates. */

import { AutoScalingClient, CreateOrUpdateTagsCommand } from '@aws-sdk/client-auto-scaling';
import { CreateTagsCommand, EC2Client, paginateDescribeLaunchTemplates } from '@aws-sdk/client-ec2';
import { chunk, compact, uniq } from 'es-toolkit';
import { CLUSTER_TAG } from '../../core/api/tags.ts';
import { Refused } from '../../core/run/errors.ts';
import { itemsOf } from '../../lambdas/clients/aws/paging.ts';
import type { ClientConfig } from '../credentials.ts';
import { type BoundNode, groupsOf, tagOn } from '../init/instances.ts';

async function templatesWithIds(config: ClientConfig, LaunchTemplateIds: string[]) {
  if (LaunchTemplateIds.length === 0) return [];
  const pages = paginateDescribeLaunchTemplates({ client: new EC2Client(config) }, { LaunchTemplateIds });
  return itemsOf(pages, (page) => page.LaunchTemplates);
}

/** The resources that lack the tag. Several clusters may share a launch template, but not an instance or a group. */
export async function missingTags(
  config: ClientConfig,
  cluster: string,
  bound: BoundNode[],
  poolGroups: string[] = [],
) {
  const groups = await groupsOf(config, bound, poolGroups);
  const templateIds = groups.map(
    ({ LaunchTemplate, MixedInstancesPolicy }) =>
      (LaunchTemplate ?? MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification)?.LaunchTemplateId,
  );
  const templates = await templatesWithIds(config, uniq(compact(templateIds)));
  const tagged = (id: string | undefined, resource: Parameters<typeof tagOn>[0]) => ({
    id: id ?? '',
    owner: tagOn(resource, CLUSTER_TAG),
  });
  const instances = bound.map(({ instance }) => tagged(instance.InstanceId, instance));
  const ownGroups = groups.map((group) => ({
    ...tagged(group.AutoScalingGroupName, group),
    propagates: group.Tags?.some(({ Key, PropagateAtLaunch }) => Key === CLUSTER_TAG && PropagateAtLaunch),
  }));
  const ownTemplates = templates.map((template) => tagged(template.LaunchTemplateId, template));
  const isAnothers = ({ owner }: { owner?: string }) => owner !== undefined && owner !== cluster;
  const taken = [...instances, ...ownGroups].find(isAnothers);
  if (taken)
    throw new Refused(
      `${taken.id} has the tag ${CLUSTER_TAG}=${taken.owner} already. Name the cluster "${taken.owner}" in the clusters file, or remove that tag.`,
    );
  const untagged = (resources: typeof instances) =>
    resources.flatMap(({ id, owner }) => (owner === undefined ? id : []));
  return {
    byKind: {
      instance: untagged(instances),
      'Auto Scaling group': ownGroups.flatMap(({ id, propagates }) => (propagates ? [] : id)),
      'launch template': untagged(ownTemplates),
    },
    ofOtherClusters: ownTemplates.filter(isAnothers).map(({ id }) => id),
  };
}

/** The groups go first, so that an instance which one of them launches meanwhile has the tag too. */
export async function addTags(
  config: ClientConfig,
  Value: string,
  { byKind }: Awaited<ReturnType<typeof missingTags>>,
) {
  const tag = { Key: CLUSTER_TAG, Value };
  const [autoScaling, ec2] = [new AutoScalingClient(config), new EC2Client(config)];
  for (const ResourceId of byKind['Auto Scaling group'])
    await autoScaling.send(
      new CreateOrUpdateTagsCommand({
        Tags: [{ ...tag, ResourceId, ResourceType: 'auto-scaling-group', PropagateAtLaunch: true }],
      }),
    );
  for (const Resources of chunk([...byKind.instance, ...byKind['launch template']], 200))
    await ec2.send(new CreateTagsCommand({ Resources, Tags: [tag] }));
}
