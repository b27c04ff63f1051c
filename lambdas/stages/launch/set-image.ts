import { UpdateAutoScalingGroupCommand } from '@aws-sdk/client-auto-scaling';
import { CreateLaunchTemplateVersionCommand } from '@aws-sdk/client-ec2';
import { autoScaling } from '../../instances/groups.ts';
import { ec2 } from '../../instances/instances.ts';
import { templateOf } from '../../instances/templates.ts';
import { done, type StepFunction } from '../../stage/stage.ts';
import { poolOf } from './pool.ts';

/** Points the group at a copy of its launch template version that has the target's AMI, or back at the original. */
export const setImage: StepFunction = async ({ run, records, direction, step: { pool = '' } }) => {
  const { ami, group } = await poolOf(run, pool);
  const { templateId, version: present } = await templateOf(group);
  const original = await records.putOnce('image', pool, { templateId, version: present });

  let Version = original.version;
  if (direction === 'forward') {
    const { LaunchTemplateVersion: created } = await ec2.send(
      new CreateLaunchTemplateVersionCommand({
        LaunchTemplateId: templateId,
        SourceVersion: original.version,
        LaunchTemplateData: { ImageId: ami },
        VersionDescription: `Kubernetes ${run.request.to}, by replank run ${run.id}`,
        ClientToken: `replank-${run.id}-${pool}`,
      }),
    );
    Version = String(created?.VersionNumber);
  }
  await autoScaling.send(
    new UpdateAutoScalingGroupCommand({
      AutoScalingGroupName: group.name,
      LaunchTemplate: { LaunchTemplateId: templateId, Version },
    }),
  );
  return done(`${group.name} launches version ${Version} of ${templateId}`);
};
