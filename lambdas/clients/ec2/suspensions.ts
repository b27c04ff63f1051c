/** Resumes the Auto Scaling processes that a run suspended, once they cannot terminate an instance that is needed. */

import { ResumeProcessesCommand } from '@aws-sdk/client-auto-scaling';
import { listNames } from '../../../core/api/findings.ts';
import type { NodeReport } from '../../../core/run/outage.ts';
import { isOutstanding, type Suspension } from '../../../core/run/suspension.ts';
import { isCountedByGroup, isStandbyOrDetached } from '../../nodes/terminating.ts';
import { inServiceInstancesOf } from '../load-balancing/classic.ts';
import { targetsOf } from '../load-balancing/targets.ts';
import type { Records } from '../store/records.ts';
import { autoScaling, findGroup, type Group, isRefreshing, rethrowAsNotYet } from './groups.ts';

/** ELB health checks use every attached load balancer, and count an unregistered instance as unhealthy. */
async function whyUnhealthyInLoadBalancer(group: Group, instanceIds: string[]) {
  if (group.hasOnlyEc2HealthChecks) return undefined;
  const healthyIn = async (arn: string) =>
    (await targetsOf(arn)).flatMap(({ id, state }) => (state === 'healthy' ? id : []));
  for (const [names, read] of [
    [group.targetGroups, healthyIn],
    [group.classicLoadBalancers, inServiceInstancesOf],
  ] as const) {
    for (const name of names) {
      const healthy = await read(name);
      const unhealthy = instanceIds.filter((id) => !healthy.includes(id));
      if (unhealthy.length > 0) return `${name} does not report ${listNames(unhealthy)} as healthy`;
    }
  }
  return undefined;
}

/** A load balancer is slow to notice that an API server has died, so the node's own report must be healthy too. */
function whyNodeIsUnhealthy({ name, state, down }: NodeReport) {
  if (state === 'gone') return `the instance of the control-plane node ${name} is gone`;
  if (state === 'silent') return `Run Command does not reach the control-plane node ${name}`;
  return down.includes('kube-apiserver') ? `the API server on ${name} is not healthy` : undefined;
}

/**
 * Why resuming the group's processes could terminate an instance, or undefined if resuming is safe. In a control-plane
 * group every instance is checked. In a worker group only the `touched` instances, which the run has changed, are.
 */
async function whyUnsafe(group: Group, reports: NodeReport[], controlPlaneGroups: string[], touched: string[]) {
  const counted = [...group.lifecycleStates.keys()].flatMap((id) =>
    id && isCountedByGroup(id, group) && !isStandbyOrDetached(id, group) ? id : [],
  );
  const controlPlane = reports.filter(({ instanceId }) => counted.includes(instanceId));
  // A control-plane group may no longer contain any of the nodes that the run knew.
  const isOfControlPlane = controlPlane.length > 0 || controlPlaneGroups.includes(group.name);
  const needed = isOfControlPlane ? counted : counted.filter((id) => touched.includes(id));
  if (needed.length === 0) return undefined;
  const marked = needed.filter((id) => group.unhealthy.includes(id));
  if (marked.length > 0) return `the group has marked ${listNames(marked)} as unhealthy`;
  if (isOfControlPlane && (await isRefreshing(group))) return 'an instance refresh is waiting to replace its instances';
  return controlPlane.map(whyNodeIsUnhealthy).find(Boolean) ?? whyUnhealthyInLoadBalancer(group, needed);
}

/** Resumes what is safe, and returns the suspensions that remain. `mayContinue` is called before each change. */
export async function resumeProcesses(records: Records, reports: NodeReport[], mayContinue = async () => true) {
  const [rollouts, cluster] = await Promise.all([records.list('window'), records.find('cluster')]);
  const controlPlaneGroups = cluster?.controlPlaneGroups ?? [];
  const inProgress = rollouts.flatMap(({ turns }) => turns);
  // ELB health checks also apply to a worker that is already upgraded, whose pods may still be starting.
  const finished = rollouts.length > 0 ? await records.nodes() : [];
  const kept: Suspension[] = [];
  for (const suspension of (await records.list('suspension')).filter(isOutstanding)) {
    const { group: name, processes } = suspension;
    const group = await findGroup(name);
    const touched = [...inProgress, ...(processes.includes('HealthCheck') ? finished : [])].map(
      ({ instanceId }) => instanceId,
    );
    // A stale read may miss a new suspension, but not a suspension that an earlier call kept. If the group no longer
    // shows a kept suspension, an operator has resumed the processes.
    const isResumedByHand = suspension.keptBecause && !processes.some((each) => group?.suspended.includes(each));
    const isStillSuspended = group && !isResumedByHand;
    const keptBecause = isStillSuspended ? await whyUnsafe(group, reports, controlPlaneGroups, touched) : undefined;
    if (!(await mayContinue())) break;
    if (isStillSuspended && !keptBecause)
      await autoScaling
        .send(new ResumeProcessesCommand({ AutoScalingGroupName: name, ScalingProcesses: processes }))
        .catch(rethrowAsNotYet);
    const resumedAt = isStillSuspended && !keptBecause ? new Date().toISOString() : undefined;
    const next = { group: name, processes, keptBecause, resumed: !keptBecause, resumedAt };
    if (next.resumed || keptBecause !== suspension.keptBecause) await records.put('suspension', name, next);
    if (keptBecause) kept.push(next);
  }
  return kept;
}
