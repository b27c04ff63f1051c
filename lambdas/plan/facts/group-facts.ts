import { uniq } from 'es-toolkit';
import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import type { Intent } from '../../../core/api/intent.ts';
import { Ami } from '../../../core/api/patterns.ts';
import { amiParameterOf, controlPlanePool, FOLLOW_LAUNCH_TEMPLATE, type Pool } from '../../../core/api/pool.ts';
import { coversControlPlane, coversPool } from '../../../core/api/scope.ts';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { minorOf } from '../../../core/policy/hops.ts';
import type { NodeSource } from '../../../core/policy/outdated-nodes.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { ignoring } from '../../../core/run/errors.ts';
import { describeAmi } from '../../clients/ec2/amis.ts';
import { findGroup, type Group, isRefreshing } from '../../clients/ec2/groups.ts';
import type { Instance } from '../../clients/ec2/instances.ts';
import { tagsOfTemplate, templateOf } from '../../clients/ec2/templates.ts';
import { readParameter } from '../../clients/store/settings.ts';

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

interface WantedSource extends NodeSource {
  /** The pool's name. For a control-plane group, the name from `controlPlanePool`. */
  name: string;
  groupName: string;
  /** The SSM parameter that holds the AMI. */
  parameter?: string;
  /** The nodes are to have whichever AMI the group's launch template has. */
  followsTemplate?: boolean;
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

/** Where a pool's settings say to get the AMI for a version. A roll replaces every node anyway, so any patch will do. */
function amiSettingOf(pool: Pool, version: string, isRoll: boolean): Partial<WantedSource> {
  const { amis } = pool;
  if (amis === FOLLOW_LAUNCH_TEMPLATE) return { followsTemplate: true, decidesPatch: true };
  if (typeof amis === 'string') {
    const parameter = amiParameterOf(pool, version, minorOf(version));
    return { parameter, replacesOthers: true, decidesPatch: isRoll || !amis.includes('{version}') };
  }
  const ami = amis[version] ?? amis[`v${minorOf(version)}`];
  return {
    ami,
    replacesOthers: isRoll && ami !== undefined,
    decidesPatch: isRoll || (ami !== undefined && !amis[version]),
  };
}

/**
 * The AMI that the settings or the request name at a Kubernetes version, for each group whose nodes the request may
 * replace. With no version, each group keeps its AMI.
 */
export const wantedSourcesAt = (
  version: string | undefined,
  { pools, controlPlane }: ClusterSettings,
  controlPlaneGroups: string[],
  { pools: asked = {}, ...intent }: Intent,
): WantedSource[] => [
  ...Object.entries(pools)
    .filter(([name, { strategy }]) => strategy === 'replace' && coversPool(intent, name))
    .map(([name, pool]) => ({
      name,
      groupName: pool.autoScalingGroup ?? '',
      ...(version
        ? amiSettingOf(pool, version, intent.kind === 'roll')
        : { decidesPatch: true, followsTemplate: pool.amis === FOLLOW_LAUNCH_TEMPLATE }),
      asked: Object.hasOwn(asked, name) ? asked[name] : undefined,
    })),
  ...(coversControlPlane(intent) ? controlPlaneGroups : []).map((groupName) => ({
    name: controlPlanePool(groupName),
    groupName,
    ami: version && controlPlane.amis[version],
  })),
];

/** A template's AMI may itself come from a parameter, and no instance's AMI can be compared with that. */
function amiFromSettings({ ami, parameter, followsTemplate }: Partial<WantedSource>, currentAmi?: string) {
  if (followsTemplate) return Ami.safeParse(currentAmi).data;
  return parameter ? readParameter(parameter).then((value) => Ami.safeParse(value?.trim()).data) : ami;
}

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
  const currentAmi = current?.data.ImageId;
  const askedAmi = asked && 'ami' in asked ? asked.ami : (named || undefined)?.data.ImageId;
  const ami = asked ? askedAmi : await amiFromSettings(wanted, currentAmi);
  const tagSpecifications = [current, named || undefined].flatMap((each) => each?.data.TagSpecifications ?? []);
  return {
    name,
    groupName,
    group,
    ami,
    currentAmi,
    version,
    parameter: asked ? undefined : wanted.parameter,
    followsTemplate: wanted.followsTemplate,
    decidesPatch: wanted.decidesPatch,
    replacesOthers: asked !== undefined || wanted.replacesOthers,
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
 * has Ready nodes at this version, since that AMI may be newer. What a request or a parameter names is always applied.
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
