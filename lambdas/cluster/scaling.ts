import { SuspendProcessesCommand } from '@aws-sdk/client-auto-scaling';
import { listNames } from '../../core/api/findings.ts';
import { secondsSince } from '../../core/duration.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { describeOutage, noApiServerServes } from '../../core/run/outage.ts';
import { secondsAt, secondsWithoutProgress } from '../../core/run/run.ts';
import { describeSuspension, isOutstanding, type Suspension } from '../../core/run/suspension.ts';
import { autoScaling, findGroup, rethrowAsNotYet, STALE_SECONDS } from '../clients/ec2/groups.ts';
import { resumeProcesses } from '../clients/ec2/suspensions.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import type { Records } from '../clients/store/records.ts';
import { canRecover } from '../clients/store/run-progress.ts';
import { watchControlPlane } from '../control-plane/node-reports.ts';
import { setMaximumSize } from '../nodes/launching.ts';
import { done, type StepContext, type StepFunction, waiting } from '../runtime/step.ts';

/**
 * The suspended processes that belong to this run: those it suspended in an earlier try of this step or before it
 * halted, and those it has only just resumed, which the group may still show as suspended.
 */
function ownProcesses(earlier?: Suspension) {
  if (!earlier) return [];
  const { resumed, resumedAt, processes } = earlier;
  return !resumed || (resumedAt && secondsSince(resumedAt) < STALE_SECONDS) ? processes : [];
}

export const suspendScaling: StepFunction = async ({ run, records }) => {
  const { hazards: processesToSuspend } = await records.get('cluster');
  for (const [group, toSuspend] of Object.entries(processesToSuspend)) {
    const suspended = (await findGroup(group))?.suspended;
    if (!suspended) continue;
    const own = ownProcesses(await records.find('suspension', group));
    const processes = [...new Set([...own, ...toSuspend.filter((process) => !suspended.includes(process))])];
    // A process that still shows as suspended would be taken for an operator's suspension, and never be resumed.
    if (toSuspend.some((process) => !processes.includes(process)) && secondsSince(run.createdAt) < STALE_SECONDS)
      return waiting(`${group} may have yet to show that an earlier run has resumed its processes`);
    await records.put('suspension', group, { group, processes });
    // To Auto Scaling, an empty list means every process.
    if (toSuspend.length === 0) continue;
    // Suspend them all, because a process that shows as suspended may have been resumed a moment ago.
    await autoScaling
      .send(new SuspendProcessesCommand({ AutoScalingGroupName: group, ScalingProcesses: toSuspend }))
      .catch(rethrowAsNotYet);
  }
  return done(Object.keys(processesToSuspend).join(', ') || 'nothing to suspend');
};

/** Lowers each maximum size that the run raised, only once, so that an operator's later setting is kept. */
async function restoreMaximumSizes({ run, records }: StepContext) {
  const notes = [];
  for (const raised of await records.raisedMaximumSizes()) {
    const { group, from, last, to } = raised;
    const now = await findGroup(group);
    if (now && (now.max === to || now.max === last)) {
      if (now.desired > from && secondsAt(run.position) < STALE_SECONDS)
        throw new NotYet(`${group} may have yet to show that it has shrunk`);
      // A maximum below the desired capacity would have Auto Scaling terminate an undrained node.
      const size = Math.max(from, now.desired);
      await setMaximumSize(group, size);
      if (size > from) {
        notes.push(`${group} keeps a maximum size of ${size}, not ${from}, since it has that many nodes`);
        await records.put('headroom', group, { ...raised, last: size, to: size, restored: false });
        continue;
      }
    }
    await records.put('headroom', group, { ...raised, restored: true });
  }
  return notes;
}

/**
 * How long a load balancer gets to see that an API server is healthy. After that, the scheduled reconcile takes over.
 */
const BALANCER_SECONDS = 60;

/** An API server that crashes under load usually does so within this time. */
const MIN_UPTIME_SECONDS = 120;

/** Whether a new API server is too recent to be exposed to ELB health checks, which could terminate its instance. */
async function hasRecentApiServer(records: Records) {
  const [swaps, steps, cluster] = await Promise.all([records.swaps(), records.list('step'), records.find('cluster')]);
  const verification = steps.findLast(
    ({ step, direction, seconds }) =>
      step.kind === 'wait-for-hash' &&
      step.components?.includes('kube-apiserver') &&
      direction === 'forward' &&
      seconds !== undefined,
  );
  const age = secondsSince(verification?.startedAt ?? '') - (verification?.seconds ?? 0);
  if (!swaps.some(({ component }) => component === 'kube-apiserver') || !(age < MIN_UPTIME_SECONDS)) return false;
  const groups = await Promise.all((cluster?.controlPlaneGroups ?? []).map(findGroup));
  return groups.some((group) => group && !group.hasOnlyEc2HealthChecks);
}

/** Undoes this run's own changes to the Auto Scaling groups, as far as that is safe. */
export const restoreScaling: StepFunction = async (context) => {
  const { run, records } = context;
  const suspensions = await records.list('suspension');
  const isSuspended = suspensions.some(isOutstanding);
  const reports = isSuspended ? await watchControlPlane(new Hosts(run, records), await records.controlPlane()) : [];
  if (noApiServerServes(reports) && (await canRecover(records, run))) throw new StepFailed(describeOutage(reports));
  const crashing = reports.flatMap(({ name, crashing }) => crashing.map((component) => `${component} on ${name}`));
  // Without this check, the run would be reported as a success.
  if (crashing.length > 0 && run.outcome?.state === 'succeeded')
    throw new StepFailed(`${listNames(crashing)} keeps exiting.`);
  const isHealthy = reports.every(({ state, down }) => state === 'answered' && down.length === 0);
  if (isSuspended && isHealthy && (await hasRecentApiServer(records)))
    return {
      ...waiting(
        `the new API servers have to last ${MIN_UPTIME_SECONDS} s before ELB health checks may judge their instances`,
        Math.ceil(secondsAt(run.position)),
      ),
      pauseSeconds: 10,
    };
  const notes = await restoreMaximumSizes(context);
  const [kept] = await resumeProcesses(records, reports);
  if (kept && isHealthy && secondsWithoutProgress(run.position) < BALANCER_SECONDS)
    return waiting(describeSuspension(kept));
  return done(notes.join('; ') || (suspensions.length === 0 ? 'nothing was suspended' : undefined));
};
