import { uniq } from 'es-toolkit';
import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { controlPlanePool } from '../../../core/api/pool.ts';
import type { Intent } from '../../../core/api/request.ts';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { ignoring } from '../../../core/run/errors.ts';
import { describeAmi } from '../../clients/ec2/amis.ts';
import { findGroup, type Group, isRefreshing } from '../../clients/ec2/groups.ts';
import type { Instance } from '../../clients/ec2/instances.ts';
import { tagsOfTemplate, templateOf } from '../../clients/ec2/templates.ts';

export interface GroupFacts extends Group {
  /** An instance refresh is under way. */
  refreshing: boolean;
}

async function readGroup(name: string): Promise<GroupFacts[]> {
  const group = await findGroup(name);
  return group ? [{ ...group, refreshing: await isRefreshing(group) }] : [];
}

/** A request must not be able to launch an AMI of an unknown AWS account into the cluster. */
async function isTrusted(ami: string, currentAmi: string | undefined) {
  const owner = (await describeAmi(currentAmi))?.OwnerId;
  return (await describeAmi(ami, ['self', ...(owner ? [owner] : [])])) !== undefined;
}

interface WantedSource {
  /** The pool's name. For a control-plane group, the name from `controlPlanePool`. */
  name: string;
  groupName: string;
  ami?: string;
  /** What the request names for the pool. */
  asked?: { ami: string } | { launchTemplateVersion: number };
}

/** What an Auto Scaling group whose nodes are replaced launches from now, and is to launch from afterwards. */
export interface LaunchSource extends Omit<WantedSource, 'asked'> {
  /** Absent if no Auto Scaling group has the name. */
  group?: Group;
  currentAmi?: string;
  /** The launch template version that the request names. */
  version?: string;
  /** The request names the AMI or version, so nodes from any other AMI are replaced even if their kubelet is current. */
  replacesOthers: boolean;
  /** The group gets another launch template version. */
  changes: boolean;
  /** The value of the cluster tag on the launch template itself. */
  templateTag?: string;
  /** The launch template's tag specifications include the cluster tag. */
  givesTag: boolean;
  hasInstanceRequirements: boolean;
  amiAvailable: boolean;
  amiTrusted: boolean;
  /** The AMI that the settings name, if the group keeps its current AMI instead. */
  unapplied?: string;
}

/** The AMI that the settings or the request name at a Kubernetes version, for each group whose nodes are replaced. */
export const wantedSourcesAt = (
  version: string | undefined,
  { pools, controlPlane }: ClusterSettings,
  controlPlaneGroups: string[],
  asked: Intent['pools'] = {},
): WantedSource[] => [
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

async function readSource({ name, groupName, asked, ...wanted }: WantedSource, groups: Group[]): Promise<LaunchSource> {
  const group = groups.find((each) => each.name === groupName);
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
  const tagSpecifications = [current, named || undefined].flatMap((each) => each?.data.TagSpecifications ?? []);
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
    givesTag: tagSpecifications.some(({ Tags = [] }) => Tags.some(({ Key }) => Key?.toLowerCase() === CLUSTER_TAG)),
    hasInstanceRequirements: (named || current)?.data.InstanceRequirements !== undefined,
    amiAvailable: (await describeAmi(ami)) !== undefined,
    amiTrusted: !asked || !('ami' in asked) || (await isTrusted(asked.ami, currentAmi)),
  };
}

export const readSources = (wanted: WantedSource[], groups: Group[]) =>
  Promise.all(wanted.map((each) => readSource(each, groups)));

/**
 * An AMI from the settings is applied to a group only if a canary will test it. It never replaces an AMI that already
 * has Ready nodes at this version, since that AMI may be newer. What a request names is always applied.
 */
export const keepVerifiedAmis = (
  sources: LaunchSource[],
  nodes: { instance: Instance; kubelet: string; ready: boolean }[],
  to: string,
) =>
  sources.map((source): LaunchSource => {
    const { groupName, ami, currentAmi, changes, replacesOthers } = source;
    const groupNodes = nodes.filter(({ instance }) => instance.group === groupName);
    const outdated = groupNodes.filter(({ kubelet }) => !sameVersion(kubelet, to));
    // If outdated nodes have the same AMI, that AMI is old, and the up-to-date node was upgraded in place.
    const isVerified = (id?: string) =>
      groupNodes.some(({ instance, ready }) => ready && instance.imageId === id) &&
      !outdated.some(({ instance }) => instance.imageId === id);
    const applies = replacesOthers || !changes || (!isVerified(currentAmi) && outdated.length > 0);
    return applies ? source : { ...source, ami: currentAmi, changes: false, amiAvailable: true, unapplied: ami };
  });

/** Reads the named Auto Scaling groups, and the launch source of each group whose nodes are replaced. */
export async function readGroups(names: string[], wanted: WantedSource[]) {
  const groups = (await Promise.all(uniq(names).map(readGroup))).flat();
  return { groups, sources: await readSources(wanted, groups) };
}
