/** Rolling back a run that had succeeded. The steps are those of any other rollback, after a plan of their own. */

import type { Change, Plan } from '../../api/plan.ts';
import { entryOf } from '../../kubeadm/components.ts';
import { minorOf } from '../../policy/hops.ts';
import { minorsBetween, tagOf } from '../../policy/version.ts';
import { isControlPlane } from '../../run/records.ts';
import type { Run } from '../../run/run.ts';
import type { Step } from '../steps.ts';
import { type RunProgress, versionChangeOf } from './progress.ts';

export const PLAN_ROLLBACK: Step = { kind: 'plan-rollback', phase: 'prepare' };

/** How a run ends whose rollback after its success does not begin. */
export const staysAsItIs = ({ id }: Run, why: string[] = []) =>
  ({
    state: 'succeeded',
    message: [...why, `Run ${id} was not rolled back, and nothing was changed.`].join('\n'),
  }) as const;

/** Why a run that succeeded cannot be rolled back, as far as its own records show. */
export function whyTooLateToRollBack(run: Run, { nodes }: RunProgress, now: number) {
  const { id, createdAt, endedAt = createdAt, succeededAt = endedAt, settings, request } = run;
  const change = versionChangeOf(nodes);
  if (change && minorsBetween(change.from, change.to) > 0)
    return {
      message: `Run ${id} took the API servers from ${minorOf(change.from)} to ${minorOf(change.to)}. Kubernetes supports no way back from a minor that is no longer emulated.`,
      remedy: `Fix the problem at ${run.to}. Another time, upgrade with --reversible, and commit only when you are sure.`,
    };
  if (now - Date.parse(succeededAt) > settings.backupRetentionDays * 86_400_000)
    return {
      message: `Run ${id} succeeded at ${succeededAt}, and its backups are kept for ${settings.backupRetentionDays} days.`,
      remedy: `Undo a change of configuration with a new request, or upgrade ${request.cluster} further.`,
    };
  return undefined;
}

/** What a rollback takes back: the manifests that are still swapped, and the rest of the run's first plan. */
export function changesOfRollback({ noReturn }: Run, { nodes, swaps }: RunProgress, plans: Plan[]): Change[] {
  const manifests = nodes.filter(isControlPlane).flatMap(({ name: subject, instanceId, controlPlane }) =>
    swaps
      .filter((swap) => swap.instanceId === instanceId)
      .map(({ component }): Change => {
        const { before, after = before } = entryOf(controlPlane.manifests, component);
        const to = component === 'etcd' && noReturn.etcd ? 'stays' : tagOf(before.image);
        return { subject, component, from: tagOf(after.image), to, method: 'swap' };
      }),
  );
  const planned = plans.find(({ changes }) => changes.length > 0)?.changes ?? [];
  const others = planned.filter(
    ({ method, component }) => method !== 'swap' && method !== 'renew' && !['patch', 'cordon'].includes(component),
  );
  return [...others.map(({ from, to, ...rest }) => ({ ...rest, from: to, to: from })).toReversed(), ...manifests];
}
