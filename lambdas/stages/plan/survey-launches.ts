import { LambdaClient } from '@aws-sdk/client-lambda';
import { CLIENT } from '../../aws/client.ts';
import { callRoleCheck } from '../../aws/role-check.ts';
import { type Group, launchHooksOf } from '../../instances/groups.ts';
import type { Instance } from '../../instances/instances.ts';
import type { ClusterSettings } from '../../model/cluster.ts';
import { ignoring, NotYet } from '../../model/errors.ts';
import { limitsOf, poolNamed } from '../../model/pool.ts';
import type { Attempt, Launch } from '../../model/role-check.ts';
import type { Source } from './survey-groups.ts';

const lambda = new LambdaClient(CLIENT);

/** A group that gets new nodes in this run. */
export interface PlannedLaunch {
  group: Group;
  isControlPlane: boolean;
  /** replank launches the new nodes. Otherwise the group does. */
  surge: boolean;
  hooks: string[];
  hasInstanceRequirements: boolean;
  /** The first stage whose role failed a dry run of the launch. */
  refusal?: Attempt & { stage: string };
}

/** The plan's own role may launch nothing, so each dry run is made by the role that will need the right. */
async function firstRefusal(stages: string[], launch: Launch) {
  for (const stage of stages) {
    const attempt = await callRoleCheck(lambda, stage, 'try-launch', { launch }).catch(
      ignoring('ResourceNotFoundException'),
    );
    if (!attempt) throw new NotYet(`the deployment has yet to create the function that checks the role of ${stage}`);
    if (attempt.error) return { ...attempt, stage };
  }
  return undefined;
}

/** A dry run would only repeat, in EC2's words, what the plan says of these sources in its own. */
const isLaunchable = ({ group, templateTag, givesTag, ami, version, amiAvailable }: Source, cluster: string) =>
  group?.template && templateTag === cluster && !givesTag && (amiAvailable || !(ami || version));

/** `replaced` are the nodes that this run replaces. */
export async function surveyLaunches(
  cluster: string,
  { pools, controlPlane }: ClusterSettings,
  sources: Source[],
  replaced: { isControlPlane: boolean; instance: Instance }[],
) {
  const launches = sources.map(async (source): Promise<PlannedLaunch[]> => {
    const { name, group, ami, version, changes, hasInstanceRequirements } = source;
    const nodes = replaced.filter(({ instance }) => instance.group === group?.name);
    const [first] = nodes;
    if (!group || !first) return [];
    const { isControlPlane, instance } = first;
    const surge = (isControlPlane ? controlPlane.maxSurge : limitsOf(poolNamed(pools, name), nodes.length).surge) > 0;
    // Auto Scaling asks whoever changes a group's launch template for the right to launch from it.
    const stages = [...(surge ? [isControlPlane ? 'succession' : 'replace'] : []), ...(changes ? ['image'] : [])];
    const launch = { group: group.name, like: instance, ami, version, surge: surge && !hasInstanceRequirements };
    const [hooks, refusal] = await Promise.all([
      launchHooksOf(group),
      firstRefusal(isLaunchable(source, cluster) ? stages : [], launch),
    ]);
    return [{ group, isControlPlane, surge, hooks, hasInstanceRequirements, refusal }];
  });
  return (await Promise.all(launches)).flat();
}
