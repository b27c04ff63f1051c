/** What the failure of a forward step leads to. */
import type { FailurePolicy } from '../../api/cluster-settings.ts';
import { some } from '../../api/findings.ts';
import { swapsIn } from '../phases.ts';
import type { Phase, Step } from '../steps.ts';
import { everyNodeBack, failedComponentsBack, nodeInHandBack } from './control-plane.ts';
import { nodeStepBack, successionBack } from './nodes.ts';
import {
  closing,
  halt,
  rolledBack,
  STILL_HALTED,
  STOPPED_BETWEEN_NODES,
  type WayBack,
  withScalingSuspended,
} from './outcome.ts';
import { everyApiServerHasServedNewMinor, type Wreck } from './progress.ts';

type Failure = Wreck & { at: Step };

const nothingChanged = ({ resumed }: Wreck, steps?: Step[]) =>
  resumed ? closing('parked', 'Nothing more was changed.', steps) : closing('blocked', 'Nothing was changed.', steps);

/** Names what these steps put back, since a component that was healthy when the nodes were asked is left alone. */
function describePutBack(steps: Step[]) {
  const verified = steps.filter(({ kind }) => kind === 'wait-for-hash');
  const names = verified.flatMap(({ node, components = [] }) => components.map((each) => `${each} on ${node?.name}`));
  return names.length > 0
    ? `Only what failed was put back: ${some(names, 12)}.`
    : 'No component was found failing, so nothing was put back.';
}

/** Whether a failure in the control plane rolls every node back. */
export const rollsBackWhole = (progress: Wreck, policy: FailurePolicy) =>
  swapsIn(progress.at?.phase) &&
  policy === 'roll-back' &&
  !progress.committed &&
  !everyApiServerHasServedNewMinor(progress);

function afterControlPlaneFailure(progress: Failure, policy: FailurePolicy) {
  if (progress.swaps.length === 0) return nothingChanged(progress, everyNodeBack(progress));
  if (rollsBackWhole(progress, policy)) return rolledBack(progress, everyNodeBack(progress));
  const steps = nodeInHandBack(progress);
  const parked = (why: string) => closing('parked', `${why} ${describePutBack(steps)}`, steps);
  if (progress.committed) return parked('The run is past its point of no return.');
  if (everyApiServerHasServedNewMinor(progress))
    return parked('Every API server had served on the new minor, from which Kubernetes supports no way back.');
  return closing('parked', STOPPED_BETWEEN_NODES, steps);
}

/** Each phase's own undo. */
const AFTER_FAILURE_IN: Record<Phase, (progress: Failure, policy: FailurePolicy) => WayBack> = {
  prepare: (progress) => (progress.halted ? halt(STILL_HALTED) : nothingChanged(progress)),
  'control-plane': afterControlPlaneFailure,
  'self-hosted': afterControlPlaneFailure,
  cluster: ({ at: { addon } }) =>
    closing('parked', `The control plane is upgraded. ${addon ?? 'The configuration'} is as it was before.`, [
      { kind: 'restore-objects', phase: 'cluster', addon },
    ]),
  replacement(progress) {
    const { hasOriginalNodes, steps } = successionBack(progress);
    if (!hasOriginalNodes)
      return closing(
        'parked',
        'No node is left half joined. Those that were replaced stay so, and a resume adds any node that is missing.',
        steps,
      );
    return rolledBack(
      progress,
      [...steps, { kind: 'restore-objects', phase: 'cluster' }],
      'The control plane has its old nodes and its old configuration.',
    );
  },
  node(progress) {
    const { message, steps } = nodeStepBack(progress.at, progress);
    return closing('parked', message, steps);
  },
  'wrap-up': () => closing('parked', 'Every change was made, and none was undone.'),
  restore({ at }) {
    const isIntact = ['carry-backups', 'suspend-scaling', 'unpack-snapshot'].includes(at.kind);
    return halt(
      `${isIntact ? "etcd's data is untouched" : 'The restore is unfinished'}. Repair the cause, and restore again.`,
    );
  },
};

/**
 * A kubelet that is being changed is expected to restart its static pods, so only those that keep exiting have failed.
 * Its node rejoins the load balancer later, once the old kubelet is back.
 */
const whileKubeletChanges = (progress: Wreck): Wreck => ({
  ...progress,
  nodes: progress.nodes.map((node) => ({ ...node, outOfService: false })),
  reports: progress.reports?.map((report) => ({
    ...report,
    down: report.down.filter((each) => each === 'kube-apiserver' || report.crashing.includes(each)),
  })),
});

/** A control-plane component that has failed since it was verified is rolled back first, whichever phase the run is in. */
export function wayBack(progress: Failure, policy: FailurePolicy): WayBack {
  const { phase, kind } = progress.at;
  const rollback = AFTER_FAILURE_IN[phase](progress, policy);
  const failed = swapsIn(phase)
    ? []
    : failedComponentsBack(kind === 'upgrade-kubelet' ? whileKubeletChanges(progress) : progress);
  if (failed.length === 0) return rollback;
  const message = phase === 'wrap-up' ? describePutBack(failed) : `${describePutBack(failed)} ${rollback.message}`;
  return { ...rollback, message, steps: [...withScalingSuspended(failed, progress), ...rollback.steps] };
}
