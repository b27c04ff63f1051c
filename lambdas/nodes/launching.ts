import { AttachInstancesCommand, UpdateAutoScalingGroupCommand } from '@aws-sdk/client-auto-scaling';
import { RunInstancesCommand } from '@aws-sdk/client-ec2';
import type { Replacement } from '../../core/run/pool-rollout.ts';
import { autoScaling, type Group, rethrowAsNotYet } from '../clients/ec2/groups.ts';
import { ec2, type Instance } from '../clients/ec2/instances.ts';
import { launchRequest } from '../clients/ec2/launch-request.ts';
import type { Template } from '../clients/ec2/templates.ts';
import type { Records } from '../clients/store/records.ts';

export const clientTokenOf = ({ token, tries }: Replacement) => `${token}-${tries}`;

export async function launchLike(
  model: Instance,
  group: Group,
  template: Template,
  replacement: Replacement,
  runId: string,
) {
  const request = launchRequest(model, group, template, replacement.tries, runId);
  const { Instances: [launched] = [] } = await ec2.send(
    new RunInstancesCommand({ ...request, ClientToken: clientTokenOf(replacement) }),
  );
  if (!launched?.InstanceId) throw new Error('EC2 answered RunInstances without an instance.');
  return launched.InstanceId;
}

export async function setMaximumSize(AutoScalingGroupName: string, MaxSize: number) {
  await autoScaling.send(new UpdateAutoScalingGroupCommand({ AutoScalingGroupName, MaxSize })).catch(rethrowAsNotYet);
}

/**
 * Raises the group's maximum size if this many more instances would not fit. It never sets less than it set before: the
 * group's description may be stale, and a maximum below the true size would terminate an undrained node.
 */
export async function raiseMaximumSize(records: Records, group: Group, instances: number) {
  const weight = Math.max(1, ...(group.overrides ?? []).map(({ WeightedCapacity = 1 }) => Number(WeightedCapacity)));
  const needed = group.desired + instances * weight;
  if (instances === 0 || needed <= group.max) return;
  const earlier = (await records.raisedMaximumSizes()).find((raised) => raised.group === group.name);
  // The last raise was interrupted, was undone, or does not show yet. Repeat it, and raise no further until it shows.
  if (earlier?.last === group.max && earlier.to > group.max) return setMaximumSize(group.name, earlier.to);
  const from = earlier?.to === group.max ? earlier.from : group.max;
  const to = Math.max(needed, earlier?.to ?? 0);
  await records.put('headroom', group.name, { group: group.name, from, last: group.max, to, restored: false });
  await setMaximumSize(group.name, to);
}

/** Attaching adds to the current desired capacity, so it keeps any change that an autoscaler has made. */
export const attach = ({ name }: Group, instanceId: string) =>
  autoScaling
    .send(new AttachInstancesCommand({ AutoScalingGroupName: name, InstanceIds: [instanceId] }))
    .catch(rethrowAsNotYet);
