import {
  DeregisterTargetsCommand,
  DescribeTargetHealthCommand,
  ElasticLoadBalancingV2Client,
  RegisterTargetsCommand,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { ignoring, NotYet, StepFailed } from '../../../core/run/errors.ts';
import { CLIENT_CONFIG } from '../aws/client.ts';

export const loadBalancing = new ElasticLoadBalancingV2Client(CLIENT_CONFIG);

/** A target's id is an instance id or an IP address, depending on the target group's type. */
export async function targetsOf(group: string) {
  const described = await loadBalancing
    .send(new DescribeTargetHealthCommand({ TargetGroupArn: group }))
    .catch(ignoring('TargetGroupNotFoundException'));
  if (!described)
    throw new StepFailed(
      `There is no target group ${group}. Correct "targetGroups" in clusters.yaml, or detach it from its Auto Scaling group.`,
    );
  return (described.TargetHealthDescriptions ?? []).map(({ Target, TargetHealth }) => ({
    group,
    id: Target?.Id ?? '',
    port: Target?.Port,
    zone: Target?.AvailabilityZone === 'all' ? ('all' as const) : undefined,
    state: TargetHealth?.State ?? 'unavailable',
  }));
}
export type Target = Awaited<ReturnType<typeof targetsOf>>[number];

type Registration = Pick<Target, 'group' | 'id'> & Partial<Pick<Target, 'port' | 'zone'>>;

export const isSameTarget = (a: Registration, b: Registration) =>
  a.group === b.group && a.id === b.id && a.port === b.port;

const inputFor = ({ group, id, port, zone }: Registration) => ({
  TargetGroupArn: group,
  Targets: [{ Id: id, Port: port, AvailabilityZone: zone }],
});

export async function register(target: Registration) {
  await loadBalancing.send(new RegisterTargetsCommand(inputFor(target))).catch((error: Error) => {
    // Elastic Load Balancing rejects an instance until it has seen that instance running.
    throw error.name === 'InvalidTargetException' ? new NotYet(`${target.group} says: ${error.message}`) : error;
  });
}

/**
 * Skips only a target that is already draining. A target that is unhealthy.draining is still registered, and a target
 * that reads as unused may have been registered a moment ago.
 */
export async function deregister(target: Registration, state: Target['state']) {
  if (state !== 'draining') await loadBalancing.send(new DeregisterTargetsCommand(inputFor(target)));
}

/** The targets in these target groups that have one of these ids, except those reported as unused. */
export const findTargetsInUse = async (groups: string[], ids: string[]) =>
  (await Promise.all(groups.map(targetsOf))).flat().filter(({ id, state }) => ids.includes(id) && state !== 'unused');

/** Deregisters the `listed` targets, and the `possible` targets, which may be too new to be listed. */
export async function deregisterAll(listed: Target[], possible: Registration[]) {
  for (const target of listed) await deregister(target, target.state);
  for (const target of possible.filter((each) => !listed.some((other) => isSameTarget(each, other))))
    await deregister(target, 'unused').catch(ignoring('InvalidTargetException'));
}
