/** Rolling a whole hop back, on request or after an API outage: the control plane, and everything that was changed after it. */

import { listNames } from '../../api/findings.ts';
import { onlyIf } from '../../lists.ts';
import type { Swap } from '../../run/records.ts';
import { changeControlPlaneKubelet } from '../nodes.ts';
import { expand } from '../sequence.ts';
import { type Step, type StepKind, stepOn } from '../steps.ts';
import { undoControlPlane } from './control-plane.ts';
import { removeTaints, withUncordons } from './nodes.ts';
import { endAs, halt, type RollbackPlan, rolledBack, withScalingSuspended } from './outcome.ts';
import { downOn, nodeOf, type RunProgress, swapsOn, versionChangeOf } from './progress.ts';

/**
 * Undoes what came after the control plane. kubeadm's configuration and the AMIs go first, since the nodes that
 * replace upgraded workers are made from them.
 */
function undoLaterChanges(progress: RunProgress): Step[] {
  const { begun = [], poolRollouts = [], poolsWithChangedNodes = [], nodes, reports, hookPoints } = progress;
  if (!progress.isPastNoReturn || progress.isIrreversible) return [];
  const changes = begun.filter((step) => !step.node || nodeOf(progress, step)).toReversed();
  const changesOf = (...kinds: StepKind[]) => changes.filter(({ kind }) => kinds.includes(kind));
  const answering = nodes.find(({ instanceId }) =>
    reports?.some((each) => each.instanceId === instanceId && each.state === 'answered'),
  );
  const node = answering && { name: answering.name, instanceId: answering.instanceId };
  const pools = poolRollouts.flatMap(({ kind, pool }): Step[] => (kind ? [{ kind, phase: 'node', pool }] : []));
  const changesVersion = versionChangeOf(nodes) !== undefined;
  // A node in progress may be finished while the pool's unfinished work is undone, and is then a changed node too.
  const hasChangedNodes = ({ pool = '' }: Step) => changesVersion || poolsWithChangedNodes.includes(pool);
  return [
    ...changesOf('commit', 'upgrade-addon').map(
      ({ addon, attempt }): Step => ({ kind: 'restore-objects', phase: 'cluster', node, addon, attempt }),
    ),
    ...changesOf('set-image'),
    ...pools.filter((step) => poolRollouts.some(({ pool, turns }) => pool === step.pool && turns.length > 0)),
    ...pools.filter(hasChangedNodes).map((step) => ({ ...step, reverts: true })),
    ...changesOf('upgrade-kubelet').flatMap((step) => {
      const changed = nodeOf(progress, step);
      const restartsStaticPods = !changed?.controlPlane?.keepsStaticPods;
      return changed
        ? expand(changeControlPlaneKubelet, { ...changed, attempt: step.attempt, restartsStaticPods }, hookPoints)
        : [];
    }),
    ...removeTaints(progress),
  ];
}

/**
 * The steps of `replank rollback`. No kubelet should be newer than an API server, so the nodes go first, unless the
 * control plane is too unhealthy to drain them.
 */
export function undoWholeHop(progress: RunProgress) {
  const [controlPlane, later] = [undoControlPlane(progress), undoLaterChanges(progress)];
  const isUnhealthy =
    progress.reports?.some(({ down }) => down.length > 0) || progress.nodes.some((node) => node.outOfService);
  const steps = isUnhealthy ? [...controlPlane, ...later] : [...later, ...controlPlane];
  return withScalingSuspended(withUncordons(steps, progress), progress);
}

/** An etcd member is not healthy without a quorum. So if several are down, all get their old manifests before any is waited for. */
function restoreQuorum(progress: RunProgress) {
  const down = progress.nodes.filter(
    (node) =>
      downOn(progress, node).includes('etcd') && swapsOn(progress, node).some(({ component }) => component === 'etcd'),
  );
  const steps = down.flatMap((node) => [
    stepOn(node, 'control-plane', 'upgrade-etcd'),
    stepOn(node, 'control-plane', 'refresh-kubelet'),
  ]);
  return onlyIf(down.length > 1, ...steps);
}

/**
 * Ends an API outage: the control plane is rolled back first, and then what had changed after it. `without` are the
 * instances on which that has already failed. `stay` are the healthy etcd members whose restart would cost the quorum.
 */
export function recoverFromOutage(whole: RunProgress, without: string[]): RollbackPlan & { stay: Swap[] } {
  const { reports = [], currentStep } = whole;
  const absent = reports.filter(({ state, instanceId }) => state !== 'answered' || without.includes(instanceId));
  const isPresent = (subject: { instanceId: string }) =>
    !absent.some(({ instanceId }) => instanceId === subject.instanceId);
  const stay = whole.swaps.filter(
    (swap) =>
      absent.length > 0 && swap.component === 'etcd' && isPresent(swap) && !downOn(whole, swap).includes('etcd'),
  );
  const progress = {
    ...whole,
    nodes: whole.nodes.filter(isPresent),
    swaps: whole.swaps.filter((swap) => isPresent(swap) && !stay.includes(swap)),
  };
  // A kubelet that is half upgraded may be what keeps the static pods from running.
  const kubelet =
    currentStep?.kind === 'upgrade-kubelet' && currentStep.node && isPresent(currentStep.node)
      ? [{ ...currentStep, kind: 'restore-kubelet' } as const]
      : [];
  const controlPlane = [...kubelet, ...restoreQuorum(progress), ...undoControlPlane(progress)];
  const withScaling = (steps: Step[]) => withScalingSuspended(steps, progress);
  const unrepaired = absent.filter(({ state }) => state !== 'gone').map(({ name }) => name);
  const lead = 'No API server was serving, so the control plane went back first.';
  if (unrepaired.length > 0) {
    const { steps, ...outcome } = halt(
      `${lead} That did not work on ${listNames(unrepaired)}. Repair that, and roll back again.`,
    );
    return { ...outcome, stay, steps: [...withScaling(controlPlane), ...steps] };
  }
  if (progress.isIrreversible)
    return { stay, ...endAs('parked', `${lead} What was changed after it stays.`, withScaling(controlPlane)) };
  const steps = withScaling(withUncordons([...controlPlane, ...undoLaterChanges(progress)], progress));
  const { message, ...rollback } = rolledBack(progress, steps);
  const gone = absent.map(({ name }) => ` The instance of ${name} is gone.`).join('');
  return { ...rollback, stay, message: `${lead} ${message}${gone}` };
}
