import { poolNamed, poolsOf } from '../../../core/api/pool.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { binderFor } from '../../clients/ec2/binding.ts';
import { instancesOf } from '../../clients/ec2/instances.ts';
import { targetsOf } from '../../clients/load-balancing/targets.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { ApiSurvey } from './api-facts.ts';
import { surveyGroups, wantedAt, withProvenAmis } from './group-facts.ts';
import { surveyLaunches } from './launch-facts.ts';
import { targetOf } from './target.ts';

/** The cluster as its API and AWS describe it, with each Node bound to its instance and the target settled. */
export async function survey({ run, records }: StepContext, hosts: Hosts, { listed, pods, ...fromApi }: ApiSurvey) {
  const {
    request: { cluster },
    settings,
    intent,
  } = run;
  const instances = await instancesOf(cluster);
  const instanceOf = binderFor(instances);
  const replacesControlPlane = settings.controlPlane.strategy === 'replace';
  const own = listed.filter(({ foreign, isControlPlane }) => isControlPlane || !foreign);
  const online = await onlineAmong(own.flatMap((node) => instanceOf(node)?.id ?? []));
  // Replacing a control-plane node takes nothing from it, so one that is dead is simply the first to go.
  const dead = own
    .filter(
      (node) => replacesControlPlane && node.isControlPlane && !node.ready && !online.has(instanceOf(node)?.id ?? ''),
    )
    .slice(0, 1);
  const bound = own.flatMap((node) => {
    const instance = instanceOf(node);
    if (!instance || dead.includes(node)) return [];
    const pools = node.isControlPlane ? [] : poolsOf(settings.pools, node.labels, instance.group);
    const replaced = pools[0] ? poolNamed(settings.pools, pools[0]).strategy === 'replace' : replacesControlPlane;
    return [{ ...node, instance, pools, pool: pools[0], replaced, host: { name: node.name, instanceId: instance.id } }];
  });
  const reached = bound.flatMap(({ isControlPlane, instance, host }) =>
    isControlPlane && online.has(instance.id) ? host : [],
  );
  // Noted first, so that a plan that fails half way still knows where it may have left a staging folder.
  await records.put('staging', '', { hosts: reached });
  const to = await targetOf(run, fromApi.configuration, hosts, reached[0]);

  const controlPlaneGroups = [
    ...new Set(own.flatMap((node) => (replacesControlPlane && node.isControlPlane && instanceOf(node)?.group) || [])),
  ];
  const { groups, sources: named } = await surveyGroups(
    [
      ...instances.flatMap(({ group }) => group ?? []),
      ...Object.values(settings.pools).flatMap((pool) => pool.autoScalingGroup ?? []),
    ],
    // A request that names no version changes no kubelet and no AMI.
    wantedAt(intent.to && to, settings, controlPlaneGroups, intent.pools),
  );
  const sources = withProvenAmis(named, bound, to);
  const attached = groups.flatMap(({ name, targetGroups }) =>
    bound.some(({ isControlPlane, instance }) => isControlPlane && instance.group === name) ? targetGroups : [],
  );
  const targets = await Promise.all([...new Set([...settings.targetGroups, ...attached])].map(targetsOf));
  const nodes = bound.map((node) => {
    const { ami, replacesOthers } = sources.find(({ name }) => name === node.pool) ?? {};
    return {
      ...node,
      rolls:
        intent.to !== undefined &&
        (!sameVersion(node.kubelet, to) || (Boolean(replacesOthers) && node.instance.imageId !== ami)),
    };
  });
  const drained = new Set(
    nodes.flatMap(({ name, rolls, isControlPlane, replaced }) =>
      rolls || (isControlPlane && replaced && intent.configuration) ? name : [],
    ),
  );
  const deadNodes = dead.map((node) => ({ ...node, instance: instanceOf(node) }));
  const replacedNodes = [...nodes.filter(({ name, replaced }) => replaced && drained.has(name)), ...deadNodes];
  return {
    cluster,
    to,
    intent,
    settings,
    nodes,
    online,
    groups,
    sources,
    replacesControlPlane,
    controlPlaneGroups,
    ...fromApi,
    launches: await surveyLaunches(cluster, settings, sources, replacedNodes),
    dead: deadNodes,
    foreign: listed.filter(({ foreign, isControlPlane }) => foreign && !isControlPlane),
    unbound: own.filter((node) => !instanceOf(node) && !dead.includes(node)),
    evicted: pods.filter(({ node, finished, dueAt }) => drained.has(node) && !finished && !dueAt),
    controlPlane: nodes.filter((node) => node.isControlPlane),
    targets: targets.flat(),
  };
}
export type Survey = Awaited<ReturnType<typeof survey>>;
export type BoundNode = Survey['nodes'][number];
