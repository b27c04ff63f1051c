/** What the failure of a forward step leads to. */

import type { FailurePolicy } from '../../api/cluster-settings.ts';
import { listNames } from '../../api/findings.ts';
import type { NodeUpgrade, PoolRollout } from '../../run/pool-rollout.ts';
import { swapsManifests } from '../phases.ts';
import type { Phase, Step } from '../steps.ts';
import { undoControlPlane, undoFailedComponents, undoHalfChangedComponents } from './control-plane.ts';
import { undoControlPlaneReplacement, undoNodeStep } from './nodes.ts';
import {
  endAs,
  halt,
  type RollbackPlan,
  rolledBack,
  STILL_HALTED,
  STOPPED_BETWEEN_NODES,
  withScalingSuspended,
} from './outcome.ts';
import { everyApiServerHasServedNewMinor, type RunProgress } from './progress.ts';
import { undoWholeHop } from './whole-hop.ts';

type Failure = RunProgress & { currentStep: Step };

const nothingChanged = ({ resumed }: RunProgress, steps?: Step[]) =>
  resumed ? endAs('parked', 'Nothing more was changed.', steps) : endAs('blocked', 'Nothing was changed.', steps);

/** Names what these steps put back, since a component that was healthy when the nodes were asked is left alone. */
function describePutBack(steps: Step[]) {
  const verified = steps.filter(({ kind }) => kind === 'wait-for-hash');
  const names = verified.flatMap(({ node, components = [] }) => components.map((each) => `${each} on ${node?.name}`));
  return names.length > 0
    ? `Only what failed was put back: ${listNames(names, 12)}.`
    : 'No component was found failing, so nothing was put back.';
}

/** Whether a failure in the control plane rolls every node back. */
export const rollsBackAllNodes = (progress: RunProgress, policy: FailurePolicy) =>
  swapsManifests(progress.currentStep?.phase) &&
  policy === 'roll-back' &&
  !progress.isPastNoReturn &&
  !everyApiServerHasServedNewMinor(progress);

function afterControlPlaneFailure(progress: Failure, policy: FailurePolicy) {
  if (progress.swaps.length === 0) return nothingChanged(progress, undoControlPlane(progress));
  if (rollsBackAllNodes(progress, policy)) return rolledBack(progress, undoControlPlane(progress));
  const steps = undoHalfChangedComponents(progress);
  const parked = (why: string) => endAs('parked', `${why} ${describePutBack(steps)}`, steps);
  if (progress.isPastNoReturn) return parked('The run is past its point of no return.');
  if (everyApiServerHasServedNewMinor(progress))
    return parked('Every API server had served on the new minor, from which Kubernetes supports no way back.');
  return endAs('parked', STOPPED_BETWEEN_NODES, steps);
}

/** Whether a worker's failure may come from a new kubelet configuration, unlike a drain's or a lack of capacity. */
function mayBeDueToKubelet({ state, replacement }: NodeUpgrade, { redSince }: PoolRollout) {
  if (state === 'launching') return replacement?.instanceId !== undefined;
  return state === 'ready' ? redSince !== undefined : ['upgrading', 'returning', 'calling-hooks'].includes(state);
}

function isUnrelatedToKubelets({ currentStep: { kind, hook, pool }, poolRollouts = [] }: Failure) {
  const causes = poolRollouts
    .filter((rollout) => rollout.pool === pool)
    .flatMap((rollout) => rollout.turns.flatMap((each) => (each.failure ? mayBeDueToKubelet(each, rollout) : [])));
  return kind === 'drain' || hook === 'before-drain' || (causes.length > 0 && !causes.includes(true));
}

/** A kubelet configuration that fails on one node is taken back from all, since every new node would get it too. */
function afterNodeFailure(progress: Failure, policy: FailurePolicy) {
  const { currentStep, reconfiguresKubelets, isIrreversible, begun = [] } = progress;
  const { message, steps } = undoNodeStep(currentStep, progress);
  if (!reconfiguresKubelets || policy === 'park' || isIrreversible || isUnrelatedToKubelets(progress))
    return endAs('parked', message, steps);
  if (currentStep.kind !== 'upgrade-kubelet') return rolledBack(progress, undoWholeHop(progress));
  // The failed kubelet goes back first, since no other node can be drained while its node is down.
  const others = begun.filter(({ node }) => node?.instanceId !== currentStep.node?.instanceId);
  const nodes = progress.nodes.map((node) => ({ ...node, outOfService: false }));
  return rolledBack(progress, [...steps, ...undoWholeHop({ ...progress, nodes, begun: others })]);
}

/** Each phase's own undo. */
const AFTER_FAILURE_IN: Record<Phase, (progress: Failure, policy: FailurePolicy) => RollbackPlan> = {
  prepare: (progress) => (progress.halted ? halt(STILL_HALTED) : nothingChanged(progress)),
  'control-plane': afterControlPlaneFailure,
  'self-hosted': afterControlPlaneFailure,
  cluster: ({ currentStep: { addon } }) =>
    endAs('parked', `The control plane is upgraded. ${addon ?? 'The configuration'} is as it was before.`, [
      { kind: 'restore-objects', phase: 'cluster', addon },
    ]),
  replacement(progress) {
    const { hasOriginalNodes, steps } = undoControlPlaneReplacement(progress);
    if (!hasOriginalNodes)
      return endAs(
        'parked',
        'No node is left half joined. Replaced nodes are kept, and a resume adds any node that is missing.',
        steps,
      );
    return rolledBack(
      progress,
      [...steps, { kind: 'restore-objects', phase: 'cluster' }],
      'The control plane has its old nodes and its old configuration.',
    );
  },
  node: afterNodeFailure,
  hooks: () => endAs('parked', 'Nothing was undone. A resume calls the hook again.'),
  'wrap-up': () => endAs('parked', 'Every change was made, and none was undone.'),
  restore({ currentStep }) {
    const isIntact = ['carry-backups', 'suspend-scaling', 'unpack-snapshot'].includes(currentStep.kind);
    return halt(
      `${isIntact ? "etcd's data is untouched" : 'The restore is unfinished'}. Repair the cause, and restore again.`,
    );
  },
};

/**
 * A kubelet that is being changed is expected to restart its static pods, so only those that keep exiting have failed.
 * Its node rejoins the load balancer later, once the old kubelet is back.
 */
const whileKubeletChanges = (progress: RunProgress): RunProgress => ({
  ...progress,
  nodes: progress.nodes.map((node) => ({ ...node, outOfService: false })),
  reports: progress.reports?.map((report) => ({
    ...report,
    down: report.down.filter((each) => each === 'kube-apiserver' || report.crashing.includes(each)),
  })),
});

/** A control-plane component that has failed since it was verified is rolled back first, whichever phase the run is in. */
export function rollbackAfterFailure(progress: Failure, policy: FailurePolicy): RollbackPlan {
  const { phase, kind } = progress.currentStep;
  const rollback = AFTER_FAILURE_IN[phase](progress, policy);
  const failed = swapsManifests(phase)
    ? []
    : undoFailedComponents(kind === 'upgrade-kubelet' ? whileKubeletChanges(progress) : progress);
  if (failed.length === 0) return rollback;
  const message = phase === 'wrap-up' ? describePutBack(failed) : `${describePutBack(failed)} ${rollback.message}`;
  return { ...rollback, message, steps: [...withScalingSuspended(failed, progress), ...rollback.steps] };
}
