/** Resuming the Auto Scaling processes that a run suspended, once none of them can terminate an instance that it needs. */

import { ResumeProcessesCommand } from '@aws-sdk/client-auto-scaling';
import { some } from '../../../core/api/findings.ts';
import type { NodeReport } from '../../../core/run/outage.ts';
import type { Suspension } from '../../../core/run/suspension.ts';
import { isOutstanding } from '../../../core/run/suspension.ts';
import { isAside, isCounted } from '../../nodes/terminating.ts';
import { inServiceAt } from '../load-balancing/classic.ts';
import { targetsOf } from '../load-balancing/targets.ts';
import type { Records } from '../store/records.ts';
import type { Group } from './groups.ts';
import { autoScaling, findGroup, isRefreshing, lookAgain } from './groups.ts';

/** Auto Scaling goes by each attached load balancer, and takes an instance that is not registered for unhealthy. */
async function whyLoadBalancerObjects(group: Group, instanceIds: string[]) {
  if (group.checksInstancesOnly) return undefined;
  const healthyIn = async (arn: string) =>
    (await targetsOf(arn)).flatMap(({ id, state }) => (state === 'healthy' ? id : []));
  for (const [names, read] of [
    [group.targetGroups, healthyIn],
    [group.classicLoadBalancers, inServiceAt],
  ] as const) {
    for (const name of names) {
      const healthy = await read(name);
      const unhealthy = instanceIds.filter((id) => !healthy.includes(id));
      if (unhealthy.length > 0) return `${name} does not hold ${some(unhealthy)} healthy`;
    }
  }
  return undefined;
}

/** A load balancer takes a while to notice that an API server has died, so the node has to agree with it. */
function whyNodeObjects({ name, state, down }: NodeReport) {
  if (state === 'gone') return `the instance of the control-plane node ${name} is gone`;
  if (state === 'silent') return `Run Command does not reach the control-plane node ${name}`;
  return down.includes('kube-apiserver') ? `the API server on ${name} is not healthy` : undefined;
}

interface Concerns {
  controlPlaneGroups: string[];
  touched: string[];
}

/**
 * Why resuming the group's processes could terminate an instance, if it could. In a group of the control plane that
 * concerns every instance. Among workers it concerns those that the run has touched.
 */
async function whyUnsafe(group: Group, reports: NodeReport[], { controlPlaneGroups, touched }: Concerns) {
  const counted = [...group.members.keys()].flatMap((id) =>
    id && isCounted(id, group) && !isAside(id, group) ? id : [],
  );
  const controlPlane = reports.filter(({ instanceId }) => counted.includes(instanceId));
  // It may have none of the nodes that the run knew any more.
  const isOfControlPlane = controlPlane.length > 0 || controlPlaneGroups.includes(group.name);
  const needed = isOfControlPlane ? counted : counted.filter((id) => touched.includes(id));
  if (needed.length === 0) return undefined;
  const marked = needed.filter((id) => group.unhealthy.includes(id));
  if (marked.length > 0) return `the group has marked ${some(marked)} as unhealthy`;
  if (isOfControlPlane && (await isRefreshing(group))) return 'an instance refresh is waiting to replace its instances';
  return controlPlane.map(whyNodeObjects).find(Boolean) ?? whyLoadBalancerObjects(group, needed);
}

/**
 * Resumes what is safe to resume, and returns the suspensions that stay, each with its reason.
 * `isStillOurs` is asked just before each change.
 */
export async function resumeProcesses(records: Records, reports: NodeReport[], isStillOurs = async () => true) {
  const [windows, cluster] = await Promise.all([records.list('window'), records.find('cluster')]);
  const inHand = windows.flatMap(({ turns }) => turns);
  // ELB health checks also judge a worker that is finished, and whose pods may still be starting.
  const finished = windows.length > 0 ? await records.nodes() : [];
  const kept: Suspension[] = [];
  for (const suspension of (await records.list('suspension')).filter(isOutstanding)) {
    const { group: name, processes } = suspension;
    const group = await findGroup(name);
    const touched = [...inHand, ...(processes.includes('HealthCheck') ? finished : [])].map(
      ({ instanceId }) => instanceId,
    );
    const concerns = { controlPlaneGroups: cluster?.controlPlaneGroups ?? [], touched };
    // A read may be too old to show a new suspension, but not one that was kept before. An operator has ended that one.
    const isResumedByHand = suspension.keptBecause && !processes.some((each) => group?.suspended.includes(each));
    const isDue = group && !isResumedByHand;
    const keptBecause = isDue ? await whyUnsafe(group, reports, concerns) : undefined;
    if (!(await isStillOurs())) break;
    if (isDue && !keptBecause)
      await autoScaling
        .send(new ResumeProcessesCommand({ AutoScalingGroupName: name, ScalingProcesses: processes }))
        .catch(lookAgain);
    const resumedAt = isDue && !keptBecause ? new Date().toISOString() : undefined;
    const next = { group: name, processes, keptBecause, resumed: !keptBecause, resumedAt };
    if (next.resumed || keptBecause !== suspension.keptBecause) await records.put('suspension', name, next);
    if (keptBecause) kept.push(next);
  }
  return kept;
}
