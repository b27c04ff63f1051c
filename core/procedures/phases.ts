import type { Phase, Step } from './steps.ts';

interface Rules {
  /** The phase changes the cluster, so a cluster that requires approval must have given it. */
  needsApproval?: true;
  /** The phase changes the control plane's manifests, and has the old ones to go back to. */
  swapsManifests?: true;
  /** Once a run has begun this phase, a failure no longer rolls the whole run back. */
  isPastNoReturn?: true;
  /** The run is on its way to its end, and neither pauses nor aborts here. */
  runsToEnd?: true;
  /** Whether no node is half changed between two steps of the phase. By default that holds between two nodes. */
  canPauseBetween?(done: Step, next: Step): boolean;
}

/** What holds during each phase of a procedure. rollback/after-failure.ts has what a failure in each leads to. */
export const PHASES: Record<Phase, Rules> = {
  prepare: {},
  'control-plane': { needsApproval: true, swapsManifests: true },
  'self-hosted': {
    needsApproval: true,
    swapsManifests: true,
    // A DaemonSet changes on all nodes together.
    canPauseBetween: (done, next) => next.components?.[0] !== done.components?.[0],
  },
  cluster: { needsApproval: true, isPastNoReturn: true },
  replacement: {
    needsApproval: true,
    isPastNoReturn: true,
    canPauseBetween: (done) => done.kind === 'check-health' || done.hook === 'after-canary',
  },
  node: { needsApproval: true, isPastNoReturn: true },
  hooks: { needsApproval: true },
  'wrap-up': { runsToEnd: true },
  restore: { runsToEnd: true },
};

export const swapsManifests = (phase?: Phase) => phase !== undefined && PHASES[phase].swapsManifests === true;

const isBetweenNodes = (done: Step, next: Step) =>
  next.node === undefined || next.node.instanceId !== done.node?.instanceId;

export const canPauseBetween = (done: Step, next: Step) =>
  next.phase !== done.phase || (PHASES[next.phase].canPauseBetween ?? isBetweenNodes)(done, next);
