import type { FinalState } from './changes.ts';
import type { FailurePolicy } from './cluster.ts';
import { FINISH, RESTORE_SCALING } from './route.ts';
import type { Step } from './steps.ts';
import {
  everyApiServerHasServedNewMinor,
  everyNodeBack,
  nodeInHandBack,
  nodeStepBack,
  STOPPED_BETWEEN_NODES,
  successionBack,
  type Wreck,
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

function fromControlPlane(wreck: Wreck, policy: FailurePolicy) {
  const parked = (message: string) => closing('parked', message, nodeInHandBack(wreck));
  if (wreck.swaps.length === 0) return untouched(wreck, everyNodeBack(wreck));
  if (wreck.committed) return parked('The run is past its point of no return. Only what failed was put back.');
  if (everyApiServerHasServedNewMinor(wreck)) {
    return parked(
      'Every API server had served on the new minor, from which Kubernetes supports no way back. ' +
        'Only what failed was put back.',
    );
  }
  if (policy === 'park') return parked(STOPPED_BETWEEN_NODES);
  return rolledBack(wreck, everyNodeBack(wreck));
}

/** What the failure of a forward step leads to. */
export function wayBack(wreck: Wreck & { at: Step }, policy: FailurePolicy): WayBack {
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
