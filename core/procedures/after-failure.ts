import type { FailurePolicy } from '../api/cluster-settings.ts';
import { some } from '../api/findings.ts';
import type { FinalState } from '../api/state-changes.ts';
import { FINISH, RESTORE_SCALING } from './route.ts';
import type { Step } from './steps.ts';
import {
  everyApiServerHasServedNewMinor,
  everyNodeBack,
  failedComponentsBack,
  nodeInHandBack,
  nodeStepBack,
  STOPPED_BETWEEN_NODES,
  successionBack,
  swapsIn,
  type Wreck,
  withScalingSuspended,
} from './undoing.ts';

/** Some steps, and how the run ends if they all succeed. */
export interface WayBack {
  state: FinalState;
  message: string;
  steps: Step[];
}

const STAYS_SUSPENDED = 'Auto Scaling stays suspended, so that it terminates no node meanwhile.';
export const halt = (message: string): WayBack => ({
  state: 'halted',
  message: `${message} ${STAYS_SUSPENDED}`,
  steps: [FINISH],
});
export const STILL_HALTED = 'The cluster has not been seen healthy since the run halted.';

export const closing = (state: FinalState, message: string, steps: Step[] = []): WayBack => ({
  state,
  message,
  steps: [...steps, RESTORE_SCALING, FINISH],
});

/** Where an earlier hop stays, the cluster is not as the run found it, so the run parks. */
export const rolledBack = (
  { reached }: Wreck,
  steps: Step[],
  message = 'Every node that was touched is back as it was, and healthy.',
) =>
  reached
    ? closing(
        'parked',
        `Every node that this hop touched is back, and healthy. The cluster stays at ${reached}.`,
        steps,
      )
    : closing('rolled-back', message, steps);

const untouched = ({ resumed }: Wreck, steps?: Step[]) =>
  resumed ? closing('parked', 'Nothing more was changed.', steps) : closing('blocked', 'Nothing was changed.', steps);

/** Names what these steps put back, since a component that was healthy when the nodes were asked is left alone. */
function describePutBack(steps: Step[]) {
  const proofs = steps.filter(({ kind }) => kind === 'wait-for-hash');
  const names = proofs.flatMap(({ node, components = [] }) => components.map((each) => `${each} on ${node?.name}`));
  return names.length > 0
    ? `Only what failed was put back: ${some(names, 12)}.`
    : 'No component was found failing, so nothing was put back.';
}

/** Whether a failure in the control plane takes every node back. */
export const rollsBackWhole = (wreck: Wreck, policy: FailurePolicy) =>
  swapsIn(wreck.at?.phase) && policy === 'roll-back' && !wreck.committed && !everyApiServerHasServedNewMinor(wreck);

function fromControlPlane(wreck: Wreck, policy: FailurePolicy) {
  if (wreck.swaps.length === 0) return untouched(wreck, everyNodeBack(wreck));
  if (rollsBackWhole(wreck, policy)) return rolledBack(wreck, everyNodeBack(wreck));
  const steps = nodeInHandBack(wreck);
  const parked = (why: string) => closing('parked', `${why} ${describePutBack(steps)}`, steps);
  if (wreck.committed) return parked('The run is past its point of no return.');
  if (everyApiServerHasServedNewMinor(wreck))
    return parked('Every API server had served on the new minor, from which Kubernetes supports no way back.');
  return closing('parked', STOPPED_BETWEEN_NODES, steps);
}

/**
 * A kubelet that is being changed is expected to restart its static pods, so only those that keep exiting have failed.
 * Its node rejoins the load balancer later, once the kubelet is back.
 */
const whileKubeletChanges = (wreck: Wreck): Wreck => ({
  ...wreck,
  nodes: wreck.nodes.map((node) => ({ ...node, outOfService: false })),
  reports: wreck.reports?.map((report) => ({
    ...report,
    down: report.down.filter((each) => each === 'kube-apiserver' || report.crashing.includes(each)),
  })),
});

/** What the failure of a forward step leads to. A component that has failed since its proof goes back first. */
export function wayBack(wreck: Wreck & { at: Step }, policy: FailurePolicy): WayBack {
  const way = stepBack(wreck, policy);
  const { phase, kind } = wreck.at;
  const failed = swapsIn(phase)
    ? []
    : failedComponentsBack(kind === 'upgrade-kubelet' ? whileKubeletChanges(wreck) : wreck);
  if (failed.length === 0) return way;
  const message = phase === 'wrap-up' ? describePutBack(failed) : `${describePutBack(failed)} ${way.message}`;
  return { ...way, message, steps: [...withScalingSuspended(failed, wreck), ...way.steps] };
}

function stepBack(wreck: Wreck & { at: Step }, policy: FailurePolicy): WayBack {
  const { phase, addon, kind } = wreck.at;
  switch (phase) {
    case 'prepare':
      return wreck.halted ? halt(STILL_HALTED) : untouched(wreck);
    case 'control-plane':
    case 'self-hosted':
      return fromControlPlane(wreck, policy);
    case 'cluster':
      return closing('parked', `The control plane is upgraded. ${addon ?? 'The configuration'} is as it was before.`, [
        { kind: 'restore-objects', phase, addon },
      ]);
    case 'replacement': {
      const { isWhole, steps } = successionBack(wreck);
      return isWhole
        ? rolledBack(
            wreck,
            [...steps, { kind: 'restore-objects', phase: 'cluster' }],
            'The control plane has its old nodes and its old configuration.',
          )
        : closing(
            'parked',
            'No node is left half joined. Those that were replaced stay so, and a resume fills any vacancy.',
            steps,
          );
    }
    case 'node': {
      const { message, steps } = nodeStepBack(wreck.at, wreck);
      return closing('parked', message, steps);
    }
    case 'wrap-up':
      return closing('parked', 'Every change was made, and none was undone.');
    case 'restore': {
      const isIntact = ['carry-backups', 'suspend-scaling', 'unpack-snapshot'].includes(kind);
      return halt(
        `${isIntact ? "etcd's data is untouched" : 'The restore is unfinished'}. Repair the cause, and restore again.`,
      );
    }
  }
}
