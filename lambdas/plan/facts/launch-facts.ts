import { LambdaClient } from '@aws-sdk/client-lambda';
import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { controlPlanePool, limitsOf, poolNamed } from '../../../core/api/pool.ts';
import type { Attempt, Launch } from '../../../core/api/role-check.ts';
import { mapConcurrently } from '../../../core/concurrency.ts';
import { ignoring, NotYet } from '../../../core/run/errors.ts';
import { callRoleCheck, ROLE_CHECK_CLIENT_CONFIG } from '../../clients/aws/role-check.ts';
import { type Group, launchHooksOf } from '../../clients/ec2/groups.ts';
import type { Instance } from '../../clients/ec2/instances.ts';
import { placeholderInstanceOf } from '../../clients/ec2/launch-request.ts';
import { blockDevicesFor, templateOf } from '../../clients/ec2/templates.ts';
import type { LaunchSource } from './group-facts.ts';

const lambda = new LambdaClient(ROLE_CHECK_CLIENT_CONFIG);

/** EC2 allows two RunInstances calls a second for the whole account. */
const GROUPS_AT_ONCE = 2;

/** A group that gets new nodes in this run, or a new launch template version. */
export interface PlannedLaunch {
  group: Group;
  isControlPlane: boolean;
  /** The run replaces some of the group's nodes. */
  launches: boolean;
  /** replank launches the new nodes. Otherwise the group does. */
  surge: boolean;
  /** The names of the group's launch lifecycle hooks. */
  hooks: string[];
  hasInstanceRequirements: boolean;
  /** The first stage whose role failed a dry run of the launch. */
  refusal?: Attempt & { stage: string };
}

/** The plan's role may not launch instances, so each dry run is made by the role of the stage that will launch. */
async function firstRefusal(stages: string[], launch: Launch) {
  for (const stage of stages) {
    const attempt = await callRoleCheck(lambda, stage, 'try-launch', { launch }).catch(
      ignoring('ResourceNotFoundException'),
    );
    if (!attempt) throw new NotYet(`the deployment has yet to create the function that checks the role of ${stage}`);
    if (attempt.isTransient)
      throw new NotYet(`a dry run of a launch into ${launch.group} got no verdict: ${attempt.error}`);
    if (attempt.error) return { ...attempt, stage };
  }
  return undefined;
}

/** checkGroups already reports a source that fails this test, and a dry run would only repeat that finding. */
const isLaunchable = ({ group, templateTag, givesTag, ami, version, amiAvailable }: LaunchSource, cluster: string) =>
  group?.template && templateTag === cluster && !givesTag && (amiAvailable || !(ami || version));

async function dryRunOf(
  { ami, version, changes }: LaunchSource,
  group: Group,
  like: Launch['like'],
  surge: boolean,
): Promise<Launch> {
  const newImage =
    changes && ami && !version
      ? {
          ImageId: ami,
          BlockDeviceMappings: (await blockDevicesFor(ami, await templateOf(group)))?.map((each) => ({ ...each })),
        }
      : undefined;
  return { group: group.name, like, version, newImage, surge };
}

/** `replaced` are the nodes that this run replaces. */
export async function planLaunches(
  cluster: string,
  { pools, controlPlane, planOnly }: ClusterSettings,
  sources: LaunchSource[],
  replaced: { instance?: Instance }[],
) {
  async function planLaunch(source: LaunchSource): Promise<PlannedLaunch[]> {
    const { name, group, changes, hasInstanceRequirements } = source;
    const instances = replaced.flatMap(({ instance }) => (instance && instance.group === group?.name ? instance : []));
    if (!group || (instances.length === 0 && !changes)) return [];
    const isControlPlane = name === controlPlanePool(group.name);
    const maxSurge = isControlPlane ? controlPlane.maxSurge : limitsOf(poolNamed(pools, name), instances.length).surge;
    const surge = instances.length > 0 && maxSurge > 0;
    // Auto Scaling requires a caller that changes a group's launch template to have permission to launch from it.
    const stages = [...(surge ? [isControlPlane ? 'succession' : 'replace'] : []), ...(changes ? ['image'] : [])];
    const like = instances[0] ?? placeholderInstanceOf(group);
    const refusal =
      !planOnly && isLaunchable(source, cluster)
        ? await firstRefusal(stages, await dryRunOf(source, group, like, surge && !hasInstanceRequirements))
        : undefined;
    const hooks = await launchHooksOf(group);
    return [{ group, isControlPlane, launches: instances.length > 0, surge, hooks, hasInstanceRequirements, refusal }];
  }
  return (await mapConcurrently(sources, planLaunch, GROUPS_AT_ONCE)).flat();
}
