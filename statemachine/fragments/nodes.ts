import type { StepKind } from '../../core/procedures/steps.ts';
import type { Fragment } from './edges.ts';

export const POOLS: StepKind[] = ['set-image', 'replace-pool', 'upgrade-pool', 'tidy-up'];
export const NODES_START: StepKind[] = ['uncordon', 'drain', ...POOLS, 'verify'];

/** The control plane's kubelets, a node at a time. */
export const KUBELETS: Fragment = {
  drain: ['leave-balancer'],
  'leave-balancer': ['upgrade-kubelet'],
  'upgrade-kubelet': ['rejoin-balancer'],
  'rejoin-balancer': ['uncordon'],
  uncordon: ['check-health', ...NODES_START],
  'check-health': ['drain', ...POOLS],
};

/** Each pool is one step, which loops over its nodes. */
export const pools = (end: StepKind, after: StepKind[] = []): Fragment => ({
  'set-image': [...POOLS, end, ...after],
  'replace-pool': [...POOLS, end],
  'upgrade-pool': [...POOLS, end],
  'tidy-up': [end, ...after],
});
