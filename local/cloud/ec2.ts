import { ServiceError } from '../service-error.ts';
import type { Cloud, Instance } from './cloud.ts';
import type { Actions, Query } from './query.ts';

const tagsOf = ({ tags, group }: Instance): Instance['tags'] =>
  group ? { ...tags, 'aws:autoscaling:groupName': group.name } : tags;

const describe = (instance: Instance) => ({
  instanceId: instance.id,
  imageId: instance.imageId,
  instanceType: 'm7i.large',
  subnetId: 'subnet-local',
  instanceState: { name: instance.state },
  privateIpAddress: instance.state === 'terminated' ? undefined : instance.address,
  launchTime: instance.launchedAt,
  tagSet: Object.entries(tagsOf(instance)).map(([key, value]) => ({ key, value })),
});

function passes(instance: Instance, filter: Query) {
  const name = filter.get('Name') ?? '';
  const fields: Record<string, string | undefined> = {
    'instance-id': instance.id,
    'instance-state-name': instance.state,
    'client-token': instance.clientToken,
  };
  if (!name.startsWith('tag:') && !(name in fields)) {
    throw new ServiceError('InvalidParameterValue', `The filter '${name}' is invalid`);
  }
  const value = name.startsWith('tag:') ? tagsOf(instance)[name.slice(4)] : fields[name];
  return value !== undefined && filter.list('Value').includes(value);
}

export function ec2(cloud: Cloud): Actions {
  function owner(templateId?: string) {
    const group = [...cloud.groups.values()].find(({ template }) => template.id === templateId);
    if (!group) throw new ServiceError('InvalidLaunchTemplateId.NotFound', `There is no template ${templateId}`);
    return group;
  }

  return {
    DescribeInstances(query) {
      const filters = query.structures('Filter');
      const found = [...cloud.instances.values()].filter((each) => filters.every((filter) => passes(each, filter)));
      return { reservationSet: found.map((instance) => ({ instancesSet: [describe(instance)] })) };
    },
    DescribeImages(query) {
      const wanted = query.structures('Filter').flatMap((filter) => filter.list('Value'));
      const found = cloud.hardware.images.filter((imageId) => wanted.includes(imageId));
      return { imagesSet: found.map((imageId) => ({ imageId, imageState: 'available' })) };
    },
    DescribeLaunchTemplateVersions(query) {
      const group = owner(query.get('LaunchTemplateId'));
      const versions = query.list('LaunchTemplateVersion').map((version) => cloud.imageOf(group, version));
      return {
        launchTemplateVersionSet: versions.map(({ number, imageId }) => ({
          versionNumber: number,
          launchTemplateData: { imageId },
        })),
      };
    },
    CreateLaunchTemplateVersion(query) {
      const { versions } = owner(query.get('LaunchTemplateId')).template;
      const clientToken = query.get('ClientToken');
      const earlier = versions.findIndex((version) => clientToken && version.clientToken === clientToken);
      const imageId = query.get('LaunchTemplateData.ImageId') ?? '';
      return { launchTemplateVersion: { versionNumber: earlier + 1 || versions.push({ imageId, clientToken }) } };
    },
    DeleteLaunchTemplateVersions(query) {
      const { versions } = owner(query.get('LaunchTemplateId')).template;
      for (const number of query.list('LaunchTemplateVersion'))
        Object.assign(versions[Number(number) - 1] ?? {}, { deleted: true });
      return {};
    },
    RunInstances(query) {
      const clientToken = query.get('ClientToken');
      const earlier = [...cloud.instances.values()].find((each) => clientToken && each.clientToken === clientToken);
      if (earlier) return { instancesSet: [describe(earlier)] };
      const tags = query.structures('TagSpecification').flatMap((each) => each.structures('Tag'));
      const instance = cloud.launch(
        owner(query.get('LaunchTemplate.LaunchTemplateId')),
        query.get('LaunchTemplate.Version') ?? '$Default',
        Object.fromEntries(tags.map((tag) => [tag.get('Key'), tag.get('Value')])),
      );
      instance.clientToken = clientToken;
      return { instancesSet: [describe(instance)] };
    },
    TerminateInstances(query) {
      for (const id of query.list('InstanceId')) cloud.terminate(cloud.instance(id));
      return {};
    },
  };
}
