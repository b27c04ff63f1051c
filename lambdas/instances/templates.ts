import { DescribeLaunchTemplateVersionsCommand, paginateDescribeLaunchTemplates } from '@aws-sdk/client-ec2';
import { itemsOf } from '../aws/paging.ts';
import { StepFailed } from '../model/errors.ts';
import type { Group } from './groups.ts';
import { ec2 } from './instances.ts';

/** The launch template version that a group launches from, with `$Latest` and `$Default` resolved to a number. */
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

export async function tagsOfTemplate(id: string): Promise<Record<string, string>> {
  const [template] = await itemsOf(
    paginateDescribeLaunchTemplates({ client: ec2 }, { LaunchTemplateIds: [id] }),
    (page) => page.LaunchTemplates,
  );
  return Object.fromEntries((template?.Tags ?? []).map(({ Key = '', Value = '' }) => [Key, Value]));
}
