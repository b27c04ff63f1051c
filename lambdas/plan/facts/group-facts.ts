import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { controlPlanePool } from '../../../core/api/pool.ts';
import type { Intent } from '../../../core/api/request.ts';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { ignoring } from '../../../core/run/errors.ts';
import { findGroup, type Group, isRefreshing } from '../../clients/ec2/groups.ts';
import { describeImage } from '../../clients/ec2/images.ts';
import type { Instance } from '../../clients/ec2/instances.ts';
import { tagsOfTemplate, templateOf } from '../../clients/ec2/templates.ts';

async function surveyGroup(name: string) {
  const group = await findGroup(name);
  return group ? [{ ...group, refreshing: await isRefreshing(group) }] : [];
}

/** A request must not be able to launch a stranger's image into the cluster. */
async function isTrusted(ami: string, currentAmi: string | undefined) {
  const owner = (await describeImage(currentAmi))?.OwnerId;
  return (await describeImage(ami, ['self', ...(owner ? [owner] : [])])) !== undefined;
}

interface Wanted {
  name: string;
  groupName: string;
  ami?: string;
  /** What the request names for the pool. */
  asked?: { ami: string } | { launchTemplateVersion: number };
}

/** What each group whose nodes are replaced is to launch from at a version. */
export const wantedAt = (
  version: string | undefined,
  { pools, controlPlane }: ClusterSettings,
  controlPlaneGroups: string[],
  asked: Intent['pools'] = {},
): Wanted[] => [
  ...Object.entries(pools).flatMap(([name, { strategy, autoScalingGroup: groupName = '', amis }]) =>
    strategy === 'replace'
      ? { name, groupName, ami: version && amis[version], asked: Object.hasOwn(asked, name) ? asked[name] : undefined }
      : [],
  ),
  ...controlPlaneGroups.map((groupName) => ({
    name: controlPlanePool(groupName),
    groupName,
    ami: version && controlPlane.amis[version],
  })),
];

async function surveySource({ name, groupName, asked, ...wanted }: Wanted, group: Group | undefined) {
  const current = group?.template && (await templateOf(group));
  const version = asked && 'launchTemplateVersion' in asked ? String(asked.launchTemplateVersion) : undefined;
  const named =
    version &&
    group?.template &&
    (await templateOf({ ...group, template: { ...group.template, version } }).catch(
      ignoring('InvalidLaunchTemplateId.VersionNotFound'),
    ));
  const ami = version ? (named ? named.data.ImageId : undefined) : asked && 'ami' in asked ? asked.ami : wanted.ami;
  const currentAmi = current?.data.ImageId;
  const given = [current, named || undefined].flatMap((each) => each?.data.TagSpecifications ?? []);
  return {
    name,
    groupName,
    group,
    ami,
    currentAmi,
    version,
    replacesOthers: asked !== undefined,
    changes: version ? version !== current?.version : ami !== undefined && ami !== currentAmi,
    templateTag: current && (await tagsOfTemplate(current.templateId))[CLUSTER_TAG],
    // IAM reads a tag's name without regard to case.
    givesTag: given.some(({ Tags = [] }) => Tags.some(({ Key }) => Key?.toLowerCase() === CLUSTER_TAG)),
    hasInstanceRequirements: (named || current)?.data.InstanceRequirements !== undefined,
    amiAvailable: (await describeImage(ami)) !== undefined,
    amiTrusted: !asked || !('ami' in asked) || (await isTrusted(asked.ami, currentAmi)),
  };
}

export const surveySources = (wanted: Wanted[], groups: Group[]) =>
  Promise.all(
    wanted.map((each) =>
      surveySource(
        each,
        groups.find(({ name }) => name === each.groupName),
      ),
    ),
  );

export type Source = Awaited<ReturnType<typeof surveySource>> & {
  /** The AMI that the settings name, where the group keeps its own. */
  unapplied?: string;
};

/**
 * An AMI from the settings goes onto a group only if a canary will prove it. It never takes the place of
 * one that is proven at this version, which may well be newer. What a request names is always used.
 */
export const withProvenAmis = (
  sources: Source[],
  nodes: { instance: Instance; kubelet: string; ready: boolean }[],
  to: string,
) =>
  sources.map((source): Source => {
    const { groupName, ami, currentAmi, changes, replacesOthers } = source;
    const members = nodes.filter(({ instance }) => instance.group === groupName);
    const outdated = members.filter(({ kubelet }) => !sameVersion(kubelet, to));
    // An AMI that outdated nodes come from too is an old one, whose node was upgraded in place.
    const isProven = (id?: string) =>
      members.some(({ instance, ready }) => ready && instance.imageId === id) &&
      !outdated.some(({ instance }) => instance.imageId === id);
    const applies = replacesOthers || !changes || (!isProven(currentAmi) && outdated.length > 0);
    return applies ? source : { ...source, ami: currentAmi, changes: false, amiAvailable: true, unapplied: ami };
  });

/** The Auto Scaling groups that hold the cluster's nodes or are named by its pools, and what each that is replaced is to launch from. */
export async function surveyGroups(names: string[], wanted: Wanted[]) {
  const groups = (await Promise.all([...new Set(names)].map(surveyGroup))).flat();
  return { groups, sources: await surveySources(wanted, groups) };
}
