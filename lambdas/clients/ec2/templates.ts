import { DescribeLaunchTemplateVersionsCommand, paginateDescribeLaunchTemplates } from '@aws-sdk/client-ec2';
import { StepFailed } from '../../../core/run/errors.ts';
import { itemsOf } from '../aws/paging.ts';
import { describeAmi } from './amis.ts';
import type { Group } from './groups.ts';
import { ec2 } from './instances.ts';

/** The launch template version that an Auto Scaling group uses, with `$Latest` and `$Default` resolved to a number. */
export async function templateOf({ name, template }: Group) {
  if (!template) throw new StepFailed(`The Auto Scaling group "${name}" has no launch template of its own.`);
  const { LaunchTemplateVersions: [found] = [] } = await ec2.send(
    new DescribeLaunchTemplateVersionsCommand({ LaunchTemplateId: template.id, Versions: [template.version] }),
  );
  if (!found) throw new Error(`EC2 did not list version ${template.version} of ${template.id}.`);
  return {
    selector: template.version,
    templateId: template.id,
    version: String(found.VersionNumber),
    data: found.LaunchTemplateData ?? {},
  };
}

export type Template = Awaited<ReturnType<typeof templateOf>>;

export const nameOfTemplate = ({ templateId, version }: Template) => `version ${version} of ${templateId}`;

/**
 * The block device mappings that a launch template version needs with another AMI, or undefined if no mapping names a
 * snapshot. A snapshot on the root device belongs to the old AMI, so it is removed.
 */
export async function blockDevicesFor(
  ami: string | undefined,
  { data: { ImageId, BlockDeviceMappings: volumes } }: Template,
) {
  if (!volumes?.some(({ Ebs }) => Ebs?.SnapshotId)) return undefined;
  const roots = await Promise.all([ImageId, ami].map(async (each) => (await describeAmi(each))?.RootDeviceName));
  return volumes.map((each) =>
    roots.includes(each.DeviceName) ? { ...each, Ebs: { ...each.Ebs, SnapshotId: undefined } } : each,
  );
}

export async function tagsOfTemplate(id: string): Promise<Record<string, string>> {
  const [template] = await itemsOf(
    paginateDescribeLaunchTemplates({ client: ec2 }, { LaunchTemplateIds: [id] }),
    (page) => page.LaunchTemplates,
  );
  return Object.fromEntries((template?.Tags ?? []).map(({ Key = '', Value = '' }) => [Key, Value]));
}
