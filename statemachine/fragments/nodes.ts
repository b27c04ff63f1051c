import type { StepKind } from '../../lambdas/model/steps.ts';
import type { Fragment } from './edges.ts';

export const NODES_START: StepKind[] = ['drain', 'uncordon', 'set-image', 'launch'];

export const nodesInPlace = (afterAll: StepKind): Fragment => ({
  drain: ['leave-balancer', 'upgrade-kubelet'],
  'leave-balancer': ['upgrade-kubelet'],
  'upgrade-kubelet': ['rejoin-balancer', 'uncordon'],
  'rejoin-balancer': ['uncordon'],
  uncordon: [...NODES_START, afterAll],
});

export const nodesByReplacement = (afterAll: StepKind): Fragment => ({
  'set-image': [...NODES_START, afterAll],
  launch: ['drain'],
  drain: ['retire'],
  retire: ['drain', 'uncordon', 'launch', afterAll],
});
