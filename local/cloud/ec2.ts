import { ServiceError } from '../service-error.ts';
import type { Cloud } from './cloud.ts';
import type { Actions, Query } from './query.ts';
import type { Instance } from './resources.ts';
import { NETWORK } from './resources.ts';

const DEFAULT_TYPE = 'm7i.large';
const ROOT_DEVICE = '/dev/xvda';
const MAX_FILTER_VALUES = 200;
const FORGETS_AFTER_MS = 3_600_000;

const tagsOf = ({ tags, formerGroup, group = formerGroup }: Instance): Instance['tags'] =>
  group ? { ...tags, 'aws:autoscaling:groupName': group.name } : tags;

const tagSetOf = (tags: Instance['tags']) => Object.entries(tags).map(([key, value]) => ({ key, value }));

const describe = (instance: Instance) => ({
  instanceId: instance.id,
  imageId: instance.imageId,
  instanceType: instance.type ?? DEFAULT_TYPE,
  instanceLifecycle: instance.isSpot ? 'spot' : undefined,
  vpcId: NETWORK.vpc,
  subnetId: NETWORK.subnet,
  groupSet: [{ groupId: NETWORK.securityGroup }],
  iamInstanceProfile: instance.group && { arn: `arn:aws:iam::aws:instance-profile/${instance.group.name}` },
  placement: { availabilityZone: instance.zone ?? 'local-a', groupName: instance.placementGroup },
  instanceState: { name: instance.state },
  privateIpAddress: instance.state === 'terminated' || instance.isIpv6Only ? undefined : instance.address,
  launchTime: instance.launchedAt,
  tagSet: tagSetOf(tagsOf(instance)),
});

const FIELDS = {
  'instance-id': 'id',
  'instance-state-name': 'state',
  'client-token': 'clientToken',
  'private-ip-address': 'address',
} as const;

function predicateOf(filter: Query) {
  const [name, values] = [filter.get('Name') ?? '', new Set<string | undefined>(filter.list('Value'))];
  if (name.startsWith('tag:')) return (instance: Instance) => values.has(tagsOf(instance)[name.slice(4)]);
  if (!(name in FIELDS)) throw new ServiceError('InvalidParameterValue', `The filter '${name}' is invalid`);
  return (instance: Instance) => values.has(instance[FIELDS[name as keyof typeof FIELDS]]);
}

function tokenIn(query: Query, longest: number) {
  const token = query.get('ClientToken');
  if (token && (token.length > longest || /[^ -~]/.test(token)))
    throw new ServiceError('InvalidParameterValue', `A client token has at most ${longest} ASCII characters`);
  return token;
}

function requireSame(earlier: { request?: string }, query: Query) {
  if (earlier.request !== String(query))
    throw new ServiceError('IdempotentParameterMismatch', 'The client token was used with other parameters');
}

/** A dry run that IAM has allowed ends with the error DryRunOperation. */
function endIfDryRun(query: Query) {
  if (query.get('DryRun') === 'true')
    throw new ServiceError('DryRunOperation', 'Request would have succeeded, but DryRun flag is set.', 412);
}

/** The model has no networks, so it supports only the dry runs that test the permission to list them. */
function onlyDryRun(query: Query): never {
  endIfDryRun(query);
  throw new ServiceError('UnsupportedOperation', 'The local cloud has no networks');
}

export function ec2(cloud: Cloud): Actions {
  function groupWithTemplate(templateId?: string) {
    const group = [...cloud.groups.values()].find(({ template }) => template.id === templateId);
    if (!group) throw new ServiceError('InvalidLaunchTemplateId.NotFound', `There is no template ${templateId}`);
    return group;
  }

  function changingTemplate(query: Query) {
    const group = groupWithTemplate(query.get('LaunchTemplateId'));
    cloud.shown.templates.hold(group, cloud.delays.ec2);
    return group.template;
  }

  function shown(instance: Instance) {
    const isForgotten = instance.endedAt !== undefined && cloud.now() - instance.endedAt > FORGETS_AFTER_MS;
    return isForgotten ? undefined : cloud.shown.instances.read(instance);
  }

  return {
    DescribeInstances(query) {
      const [filters, size] = [query.structures('Filter'), query.number('MaxResults')];
      if (filters.flatMap((filter) => filter.list('Value')).length > MAX_FILTER_VALUES)
        throw new ServiceError('FilterLimitExceeded', `A call takes at most ${MAX_FILTER_VALUES} filter values`);
      if (size !== undefined && (size < 5 || size > 1000))
        throw new ServiceError('InvalidParameterValue', 'MaxResults must be between 5 and 1000');
      const predicates = filters.map(predicateOf);
      // EC2 promises no order, so the model lists the newest instance first.
      const found = [...cloud.instances.values()]
        .flatMap((each) => shown(each) ?? [])
        .filter((each) => predicates.every((passes) => passes(each)))
        .reverse();
      const { items, next } = size ? cloud.pagers.instances(found, size, query.get('NextToken')) : { items: found };
      return {
        reservationSet: items.map((instance) => ({ ownerId: cloud.account, instancesSet: [describe(instance)] })),
        nextToken: next,
      };
    },
    CreateTags(query) {
      const tags = Object.fromEntries(query.structures('Tag').map((tag) => [tag.get('Key'), tag.get('Value')]));
      const named = query
        .list('ResourceId')
        .map((id) => (id.startsWith('lt-') ? groupWithTemplate(id).template : cloud.instance(id)));
      for (const resource of named) resource.tags = { ...resource.tags, ...tags };
      return {};
    },
    DescribeVpcs: onlyDryRun,
    DescribeSubnets: onlyDryRun,
    DescribeInternetGateways: onlyDryRun,
    DescribeImages(query) {
      const wanted = query.structures('Filter').flatMap((filter) => filter.list('Value'));
      const found = cloud.hardware.images.filter((imageId) => wanted.includes(imageId));
      return { imagesSet: found.map((imageId) => ({ imageId, imageState: 'available', rootDeviceName: ROOT_DEVICE })) };
    },
    DescribeLaunchTemplates(query) {
      const found = query.list('LaunchTemplateId').map((id) => groupWithTemplate(id).template);
      const { items, next } = cloud.pagers.templates(found, query.number('MaxResults') ?? 200, query.get('NextToken'));
      return {
        launchTemplates: items.map(({ id, tags }) => ({ launchTemplateId: id, tagSet: tagSetOf(tags) })),
        nextToken: next,
      };
    },
    DescribeLaunchTemplateVersions(query) {
      endIfDryRun(query);
      const group = groupWithTemplate(query.get('LaunchTemplateId'));
      const launchTemplateVersionSet = query.list('LaunchTemplateVersion').map((version) => {
        const { number, imageId } = cloud.shownImageOf(group, version);
        const { volumes, hasInstanceRequirements } = group.template.versions[number - 1] ?? {};
        const instanceRequirements = hasInstanceRequirements ? { vCpuCount: { min: 2 } } : undefined;
        const launchTemplateData = { imageId, blockDeviceMappingSet: volumes, instanceRequirements };
        return { versionNumber: number, launchTemplateData };
      });
      return { launchTemplateVersionSet };
    },
    CreateLaunchTemplateVersion(query) {
      endIfDryRun(query);
      const clientToken = tokenIn(query, 128);
      const { versions } = groupWithTemplate(query.get('LaunchTemplateId')).template;
      const earlier = versions.find((version) => clientToken && version.clientToken === clientToken);
      if (earlier) requireSame(earlier, query);
      const imageId = query.get('LaunchTemplateData.ImageId') ?? '';
      const given = query.structures('LaunchTemplateData.BlockDeviceMapping').map((each) => ({
        deviceName: each.get('DeviceName') ?? '',
        ebs: { snapshotId: each.get('Ebs.SnapshotId'), volumeSize: each.number('Ebs.VolumeSize') },
      }));
      // A source version's volumes are copied without their snapshots.
      const source = versions[Number(query.get('SourceVersion')) - 1];
      const copied = source?.volumes?.map(({ deviceName, ebs }) => ({
        deviceName,
        ebs: { volumeSize: ebs.volumeSize },
      }));
      const volumes = given.length > 0 ? given : copied;
      const versionNumber = earlier
        ? versions.indexOf(earlier) + 1
        : changingTemplate(query).versions.push({ ...source, imageId, volumes, clientToken, request: String(query) });
      return { launchTemplateVersion: { versionNumber } };
    },
    DeleteLaunchTemplateVersions(query) {
      endIfDryRun(query);
      const { versions } = changingTemplate(query);
      const failures = query.list('LaunchTemplateVersion').flatMap((versionNumber) => {
        const version = versions[Number(versionNumber) - 1];
        if (!version || version.deleted)
          return { versionNumber, responseError: { code: 'launchTemplateVersionDoesNotExist' } };
        version.deleted = true;
        return [];
      });
      return { unsuccessfullyDeletedLaunchTemplateVersionSet: failures };
    },
    RunInstances(query) {
      const clientToken = tokenIn(query, 64);
      const earlier = [...cloud.instances.values()].find((each) => clientToken && each.clientToken === clientToken);
      if (earlier) {
        requireSame(earlier, query);
        return { instancesSet: [describe(earlier)] };
      }
      if (query.get('SubnetId') && query.structures('NetworkInterface').length > 0)
        throw new ServiceError('InvalidParameterCombination', 'A subnet goes on the instance or on its interfaces');
      const type = query.get('InstanceType') ?? DEFAULT_TYPE;

      const tags = query.structures('TagSpecification').flatMap((each) => each.structures('Tag'));
      if (tags.some((tag) => tag.get('Key')?.startsWith('aws:')))
        throw new ServiceError('InvalidParameterValue', "Tag keys starting with 'aws:' are reserved");
      const group = groupWithTemplate(query.get('LaunchTemplate.LaunchTemplateId'));
      const version = cloud.shownImageOf(group, query.get('LaunchTemplate.Version') ?? '$Default');
      const { volumes = [], hasInstanceRequirements } = group.template.versions[version.number - 1] ?? {};
      if (hasInstanceRequirements)
        throw new ServiceError(
          'InvalidParameterCombination',
          'RunInstances takes no template with InstanceRequirements',
        );
      const imageId = query.get('ImageId') ?? version.imageId;
      cloud.requireImage(imageId);
      const keepsOldRoot =
        query.structures('BlockDeviceMapping').length === 0 &&
        volumes.some(({ deviceName, ebs }) => deviceName === ROOT_DEVICE && ebs.snapshotId);
      if (imageId !== version.imageId && keepsOldRoot)
        throw new ServiceError('InvalidBlockDeviceMapping', 'snapshotId cannot be modified on root device');
      endIfDryRun(query);
      if (cloud.soldOut.has(type))
        throw new ServiceError('InsufficientInstanceCapacity', `There is no ${type} capacity in this zone`, 500);
      const tagValues = Object.fromEntries(tags.map((tag) => [tag.get('Key'), tag.get('Value')]));
      const instance = cloud.launch(group, String(version.number), tagValues, imageId);
      const isSpot = query.get('InstanceMarketOptions.MarketType') === 'spot';
      const placementGroup = query.get('Placement.GroupName');
      Object.assign(instance, { clientToken, request: String(query), type, isSpot, placementGroup });
      return { instancesSet: [describe(instance)] };
    },
    TerminateInstances(query) {
      const named = query.list('InstanceId').map((id) => cloud.instance(id));
      const unknown = named.find((each) => !shown(each));
      if (unknown)
        throw new ServiceError('InvalidInstanceID.NotFound', `The instance ID '${unknown.id}' does not exist`);
      for (const instance of named) cloud.lose(instance);
      return {};
    },
  };
}
