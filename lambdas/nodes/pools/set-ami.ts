import { UpdateAutoScalingGroupCommand } from '@aws-sdk/client-auto-scaling';
import { CreateLaunchTemplateVersionCommand, DeleteLaunchTemplateVersionsCommand } from '@aws-sdk/client-ec2';
import { digestOf } from '../../../core/kubeadm/manifest.ts';
import { NotYet } from '../../../core/run/errors.ts';
import { attemptIdOf, hopVersionOf, secondsAt } from '../../../core/run/run.ts';
import { autoScaling, type Group, getGroup, rethrowAsNotYet } from '../../clients/ec2/groups.ts';
import { ec2 } from '../../clients/ec2/instances.ts';
import { blockDevicesFor, templateOf } from '../../clients/ec2/templates.ts';
import { done, ofAttempt, type StepContext, type StepFunction } from '../../runtime/step.ts';

/**
 * How long EC2 gets to stop showing a deleted version. The wait is bounded because the deletion may have been refused.
 */
const DELETION_SECONDS = 60;

/**
 * Throws NotYet until the group shows the version, because replacements are launched from the version that it shows.
 */
async function launchFrom({ name, overrides }: Group, LaunchTemplateId: string, Version: string) {
  const template = { LaunchTemplateId, Version };
  // Setting LaunchTemplate would replace the group's mixed instances policy.
  const change = overrides
    ? { MixedInstancesPolicy: { LaunchTemplate: { LaunchTemplateSpecification: template, Overrides: overrides } } }
    : { LaunchTemplate: template };
  await autoScaling
    .send(new UpdateAutoScalingGroupCommand({ AutoScalingGroupName: name, ...change }))
    .catch(rethrowAsNotYet);
  if ((await getGroup(name)).template?.version !== Version)
    throw new NotYet(`${name} has yet to show version ${Version}`);
  return `${name} launches version ${Version} of ${LaunchTemplateId}`;
}

async function sourceOf({ records, step: { pool = '' } }: StepContext) {
  const { group = '', ...source } = (await records.get('cluster')).sources[pool] ?? {};
  return { ...source, pool, group: await getGroup(group) };
}

/**
 * Records every pool's version at once, because a new version changes `$Latest` for all groups that share a template.
 */
async function recordOriginals({ run, records }: StepContext) {
  for (const [pool, { group }] of Object.entries((await records.get('cluster')).sources)) {
    if (await records.find('image', ofAttempt(run, pool))) continue;
    const { templateId, version, selector } = await templateOf(await getGroup(group));
    await records.putOnce('image', ofAttempt(run, pool), { templateId, version, selector });
  }
}

/** Copies the group's launch template version with this AMI, and returns the new version's number. */
async function copyWith(ami: string | undefined, { run, records }: StepContext, pool: string, group: Group) {
  const original = await records.get('image', ofAttempt(run, pool));
  const source = await templateOf({ ...group, template: { id: original.templateId, version: original.version } });
  // EC2 copies a version's volumes without their snapshots.
  const BlockDeviceMappings = await blockDevicesFor(ami, source);
  const { LaunchTemplateVersion } = await ec2.send(
    new CreateLaunchTemplateVersionCommand({
      LaunchTemplateId: original.templateId,
      SourceVersion: original.version,
      LaunchTemplateData: { ImageId: ami, BlockDeviceMappings },
      VersionDescription: `Kubernetes ${hopVersionOf(run)}, by replank run ${run.id}`,
      ClientToken: `replank-${attemptIdOf(run)}-${digestOf(pool).slice(0, 16)}`,
    }),
  );
  const created = String(LaunchTemplateVersion?.VersionNumber);
  await records.put('image', ofAttempt(run, pool), { ...original, created });
  return created;
}

const forward: StepFunction = async (context) => {
  const { run, records } = context;
  await recordOriginals(context);
  const { pool, group, ami, version } = await sourceOf(context);
  const [{ templateId }, rollout] = await Promise.all([
    records.get('image', ofAttempt(run, pool)),
    records.poolRollout(pool),
  ]);
  if (rollout.proven) await records.putPoolRollout({ ...rollout, proven: false, provenTemplate: undefined });
  return done(await launchFrom(group, templateId, version ?? (await copyWith(ami, context, pool, group))));
};

const back: StepFunction = async (context) => {
  const { run, records } = context;
  const { pool, group, version: named } = await sourceOf(context);
  const original = await records.find('image', ofAttempt(run, pool));
  if (!original?.version || !(original.created ?? named)) return done('the AMI had not been changed');
  const { templateId, version, selector, created } = original;
  if (![created ?? named, version, selector].includes(group.template?.version) || group.template?.id !== templateId)
    return done(`${group.name} has been given another launch template version since, which stays`);
  // A group that followed `$Latest` or `$Default` does so again, once that resolves to its original version.
  const follow = async () => (await templateOf({ ...group, template: { id: templateId, version: selector } })).version;
  const restore = async () => launchFrom(group, templateId, (await follow()) === version ? selector : version);
  await restore();
  // Delete the copy, or it would stay the template's `$Latest`. Deleting a version twice is not an error.
  if (created)
    await ec2.send(new DeleteLaunchTemplateVersionsCommand({ LaunchTemplateId: templateId, Versions: [created] }));
  if ((await follow()) === created && secondsAt(run.position) < DELETION_SECONDS)
    throw new NotYet(`EC2 still shows version ${created} of ${templateId}`);
  return done(await restore());
};

/**
 * Points the group at the configured launch template version, or at a copy of its current version with the target's
 * AMI. A rollback points it at the original version.
 */
export const setAmi: StepFunction = (context) => ({ forward, back })[context.direction](context);
